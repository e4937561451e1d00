"""What one protocol cost on one workload, and how far it erred."""

import math
from dataclasses import asdict, dataclass

from bayesfleet.arrays import Floats
from bayesfleet.simulation.links import Traffic


@dataclass(frozen=True, eq=False)
class Outcome:
    """An error is |ln ratio| of a joint probability, and may be infinite.

    Against the exact model, `worst_error` bounds every assignment after every batch, `mean_error`
    is over sampled assignments at the end, and `running_error` is that mean averaged over the
    second half of the run, when no protocol is still starting. Against the network that made the
    rows, `truth_error` is the hub's median at the end, and `exact_truth_error` the exact model's.
    `probabilities` are the hub's last tables.
    """

    protocol: str
    rows: int
    traffic: Traffic
    updates: int
    seconds: float
    worst_error: float
    mean_error: float
    running_error: float
    truth_error: float | None
    exact_truth_error: float | None
    probabilities: Floats

    @property
    def messages(self) -> int:
        return self.traffic.messages_up + self.traffic.messages_down

    @property
    def bytes(self) -> int:
        return self.traffic.bytes_up + self.traffic.bytes_down

    @property
    def rows_per_second(self) -> float | None:
        """Counting, every site and the hub, all on one core."""
        return self.rows / self.seconds if self.seconds else None

    def to_json(self) -> dict[str, object]:
        """JSON has no infinity, so an unbounded error is null."""
        counts = ("protocol", "rows", "messages", "updates", "bytes", "rows_per_second")
        errors = {name: value for name, value in vars(self).items() if name.endswith("_error")}
        return {
            **{name: getattr(self, name) for name in counts},
            **asdict(self.traffic),
            **{name: None if value == math.inf else value for name, value in errors.items()},
        }
