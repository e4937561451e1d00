"""`bayesfleet backup`"""

from pathlib import Path

import click

from bayesfleet_services.cli.options import PATH, at_option
from bayesfleet_services.cli.output import format_bytes, say


@click.command("backup")
@at_option
@click.option("--out", required=True, type=PATH, help="The file to write.")
def command(at: str, out: Path) -> None:
    """Copy a running coordinator's state.

    It has the only copy of the counts of sites that have left.
    """
    from bayesfleet.client import Client

    with Client(at) as client:
        client.backup(out)
    say(f"Wrote {format_bytes(out.stat().st_size)} to {out}.")
