"""Forward decay: newer rows get exponentially larger weights, so stored counts only grow."""

import math
from dataclasses import dataclass

import numpy as np

from bayesfleet.arrays import Floats
from bayesfleet.errors import InputError

# The landmark jumps this many half-lives at a time, long before a float could overflow.
_LANDMARK_STEP = 256
_SHORTEST_HALF_LIFE = 0.001


@dataclass(frozen=True)
class Forgetting:
    """A row at time t is stored with weight 2^(t / half_life - landmark).

    Times are seconds since 1970 UTC. Without `time_column`, a row's time is its arrival.
    See Cormode, Shkapenyuk, Srivastava and Xu, "Forward decay" (ICDE 2009).
    """

    half_life: float
    time_column: str | None = None

    def __post_init__(self) -> None:
        if not (math.isfinite(self.half_life) and self.half_life >= _SHORTEST_HALF_LIFE):
            raise InputError(f"forget: half_life must be at least {_SHORTEST_HALF_LIFE}s")

    def landmark(self, newest: float) -> int:
        """The landmark, in whole half-lives, for rows no newer than `newest`."""
        return math.floor(newest / self.half_life / _LANDMARK_STEP) * _LANDMARK_STEP

    def weights(self, times: Floats, landmark: int) -> Floats:
        return np.exp2((times - landmark * self.half_life) / self.half_life)

    def decay(self, landmark: int, newest: float) -> float:
        """What turns stored counts into counts in which a row at time `newest` weighs 1."""
        return math.exp2((landmark * self.half_life - newest) / self.half_life)
