"""A worker's part in scoring families."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayesfleet_services.worker.service import WorkerService


def attach(service: "WorkerService") -> None:
    """Called before the worker listens."""
