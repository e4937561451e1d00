"""The coordinator's part in scoring families and learning the graph."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayesfleet_services.coordinator.service import CoordinatorService


class Learning:
    """Made before the coordinator listens."""

    def __init__(self, service: "CoordinatorService") -> None:
        self._service = service
