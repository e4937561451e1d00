"""One variable, and how a value becomes one of its states."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from bayesfleet import limits
from bayesfleet.errors import InputError
from bayesfleet.model.matching import Matcher, as_number, fold, listing

MISSING = -1
DEFAULT_MISSING = ("", "NA", "N/A", "NaN", "null", "?")


@dataclass(frozen=True)
class Variable:
    """Named states. With `cuts` they are bins; with `has_other` the last takes any other value.

    >>> delay = Variable.binned("delay", [0, 15])
    >>> delay.states, delay.encode("15"), delay.encode("NA", DEFAULT_MISSING)
    (('below_0', 'from_0_to_15', 'from_15'), 2, -1)
    """

    name: str
    states: tuple[str, ...]
    cuts: tuple[float, ...] | None = None
    has_other: bool = False

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise InputError(f"variable {self.name!r} {problem}")

    def _problem(self) -> str | None:
        if not self.name.strip():
            return "needs a name"
        if self.cuts is not None:
            if not all(map(math.isfinite, self.cuts)):
                return "has a cut that is not a finite number"
            if any(left >= right for left, right in pairwise(self.cuts)):
                return "needs its cuts in increasing order, each once"
            if len(self.states) != len(self.cuts) + 1:
                return "needs one more state than it has cuts"
        if not self.states:
            return "has no states"
        if len(self.states) > limits.STATES:
            return f"has {len(self.states):,} states; the limit is {limits.STATES:,}"
        repeated = [state for state, times in Counter(self.states).items() if times > 1]
        return f"lists {listing(repeated)} more than once" if repeated else None

    @classmethod
    def binned(cls, name: str, cuts: Sequence[float]) -> "Variable":
        """Bins closed on the left, with names that every network format can hold."""
        edges = [_edge_name(cut) for cut in cuts]
        inner = [f"from_{left}_to_{right}" for left, right in pairwise(edges)]
        states = (f"below_{edges[0]}", *inner, f"from_{edges[-1]}") if edges else ("all",)
        return cls(name, states, tuple(map(float, cuts)))

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.states)

    def encode(self, text: str, missing: Sequence[str] = ()) -> int:
        """The state number for a value, or `MISSING`. The error leaves the place to the caller."""
        state = self._matcher.find(text)
        if state is not None:
            return state
        number = as_number(text)
        if fold(text) in map(fold, missing):
            return MISSING
        if number is not None and number in map(as_number, missing):
            return MISSING
        if self.cuts is not None:
            if number is None:
                raise InputError(f"{text!r} is not a number")
            return bisect_right(self.cuts, float(number))
        if self.has_other:
            return len(self.states) - 1
        raise InputError(f"{text!r} is not one of the states {listing(self.states)}")


def _edge_name(cut: float) -> str:
    return repr(float(cut) + 0.0).removesuffix(".0").replace("-", "minus").replace("+", "")
