"""`bayesfleet site`"""

from typing import TYPE_CHECKING

import click

from bayesfleet_services.cli.options import at_option
from bayesfleet_services.cli.output import say

if TYPE_CHECKING:
    from bayesfleet.client.asynchronous import SiteChange

_OUTCOMES = {
    "add": "The worker's counts are now added to the old ones of {!r}.",
    "replace": "The worker's counts now replace the old ones of {!r}.",
    "retire": "The counts of {!r} stay, and answers no longer name it as stale.",
    "remove": "The counts of {!r} are out of the model.",
}


@click.command("site")
@click.argument("change", type=click.Choice(list(_OUTCOMES)))
@click.argument("name")
@at_option
def command(change: "SiteChange", name: str, at: str) -> None:
    """Decide about a site that is held or gone.

    A worker that comes back with an empty disk or an older backup is held until you choose:

    \b
      add      keep the site's old counts too: the worker has only other rows
      replace  drop the old counts: the worker has, or will be sent, those rows

    For a site whose worker is not connected:

    \b
      retire   keep its counts, and stop waiting for it
      remove   take its counts out of the model
    """
    from bayesfleet.client import Client

    with Client(at) as client:
        client.change_site(name, change)
    say(_OUTCOMES[change].format(name))
