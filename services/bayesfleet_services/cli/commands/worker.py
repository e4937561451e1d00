"""`bayesfleet worker`"""

from typing import TYPE_CHECKING, Any

import click

from bayesfleet_services.cli.serving import SECONDS, service_options

if TYPE_CHECKING:
    from bayesfleet_services.runtime.service import BaseService, Setup


@click.command("worker")
@click.option("--coordinator", required=True, metavar="HOST:PORT", help="It has the model.")
@click.option("--site", required=True, metavar="NAME", help="Whose rows these are.")
@click.option(
    "--sync-every",
    type=SECONDS,
    default=0.0,
    metavar="SECONDS",
    help="Report at most this often. Rows may wait that long to be covered.",
)
@click.option("--keep-rows", is_flag=True, help="Store the encoded rows, for `score` and `learn`.")
@click.option("--advertise", metavar="HOST:PORT", help="Where other workers reach this, to gossip.")
@service_options(port=7412)
def command(setup: "Setup", **options: Any) -> "BaseService":
    """Count one site's rows, and keep the coordinator informed.

    On SIGTERM it hands over its exact counts and leaves.
    """
    from bayesfleet_services.worker.service import WorkerOptions, WorkerService

    return WorkerService(WorkerOptions(**options), setup)
