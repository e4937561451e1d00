"""The metrics that both services have. Every series exists from start-up."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.metrics import disable_created_metrics

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Meter:
    """Counts one direction of the streams between workers and coordinator."""

    def __init__(self, size: Counter, messages: Counter) -> None:
        self._size, self._messages = size, messages

    def add(self, size: int) -> None:
        self._size.inc(size)
        self._messages.inc()


class Metrics:
    """A registry of its own, so that several services can share a process."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        size = self.counter("sync_bytes", "Bytes of sync messages, without framing.", "direction")
        messages = self.counter("sync_messages", "Sync messages.", "direction")
        self.up, self.down = (
            Meter(size.labels(way), messages.labels(way)) for way in ("up", "down")
        )
        self.commit_seconds = self.histogram("commit_seconds", "Time to commit state to disk.")

    def counter(self, name: str, text: str, *labels: str) -> Counter:
        return Counter(f"bayesfleet_{name}", text, labels, registry=self.registry)

    def histogram(self, name: str, text: str) -> Histogram:
        return Histogram(f"bayesfleet_{name}", text, buckets=_SECONDS, registry=self.registry)

    def gauge(self, name: str, text: str, read: Callable[[], float]) -> None:
        Gauge(f"bayesfleet_{name}", text, registry=self.registry).set_function(read)
