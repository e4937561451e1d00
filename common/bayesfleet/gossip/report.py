"""What a scoring run cost."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field


@dataclass
class NodeReport:
    """`sent_to` counts packets by node. `converged` is what this node knows.

    `plain_bytes` is what the packets would take with counts or draws as 64-bit numbers.
    """

    name: str
    converged: bool = False
    sent_to: list[int] = field(default_factory=list)
    received: int = 0
    lost: int = 0
    bytes: int = 0
    plain_bytes: int = 0
    families: int = 0
    owned_families: int = 0


@dataclass(frozen=True)
class Report:
    """`ticks` is the time to converge, in mean waits between one node's exchanges."""

    ticks: float
    nodes: Sequence[NodeReport]

    @property
    def messages(self) -> int:
        return sum(sum(node.sent_to) for node in self.nodes)

    @property
    def bytes(self) -> int:
        return sum(node.bytes for node in self.nodes)

    @property
    def loss(self) -> float:
        return sum(node.lost for node in self.nodes) / max(self.messages, 1)

    @property
    def compression_gain(self) -> float:
        return sum(node.plain_bytes for node in self.nodes) / self.bytes if self.bytes else 1.0

    @property
    def mean_list_size(self) -> float:
        return sum(node.families for node in self.nodes) / len(self.nodes)

    def to_json(self) -> dict[str, object]:
        totals = ("ticks", "messages", "bytes", "loss", "compression_gain", "mean_list_size")
        nodes = [asdict(node) for node in self.nodes]
        return {**{name: getattr(self, name) for name in totals}, "nodes": nodes}
