"""The coordinator's part in scoring families and learning the graph."""

from bayesfleet_services.coordinator.learning.jobs import Learning

__all__ = ["Learning"]
