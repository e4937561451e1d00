"""What a user chooses about gossip. Importing this compiles nothing."""

import math
from dataclasses import dataclass

from bayesfleet import limits
from bayesfleet.errors import InputError

METHODS = ("exact", "disc")
TICK_SECONDS = 0.05
"""Among live workers, the mean wait between one node's exchanges."""
# Rows this many half-lives newer than a run would outgrow the range of `disc`'s draws.
LONGEST_HALF_LIVES = 32


@dataclass(frozen=True)
class GossipOptions:
    """In the paper, `draws` is r, `hashes` is L and `owners` is K."""

    method: str = "exact"
    draws: int = 120
    hashes: int = 5
    owners: int = 2
    dropping: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"there is no method {self.method!r}; choose exact or disc")
        for name, least, most in (
            ("draws", 3, limits.GOSSIP_DRAWS),
            ("hashes", 1, limits.GOSSIP_HASHES),
            ("owners", 1, limits.GOSSIP_NODES),
            ("seed", 0, 2**63 - 1),
        ):
            if not least <= getattr(self, name) <= most:
                raise InputError(f"{name} must be from {least} to {most:,}")

    @property
    def cell_error(self) -> float:
        """The relative standard deviation of each pooled count, however many rows there are."""
        return 0.0 if self.method == "exact" else 1 / math.sqrt(self.draws - 2)
