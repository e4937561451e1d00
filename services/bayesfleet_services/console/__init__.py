"""The console, which the coordinator serves at `/`."""

from typing import TYPE_CHECKING

from aiohttp import web

if TYPE_CHECKING:
    from bayesfleet_services.coordinator.service import CoordinatorService


def mount(app: web.Application, service: "CoordinatorService") -> None:
    """Add the console's routes."""
