"""An answer for every row of a batch, whatever is missing from each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfleet.arrays import Bools, Codes, Floats, Ints
from bayesfleet.inference.elimination import log_sum
from bayesfleet.inference.engine import Engine
from bayesfleet.inference.gaps import without_idle_gaps
from bayesfleet.inference.recipe import Recipe
from bayesfleet.model import MISSING

# States whose probabilities differ by less than this factor differ only by rounding.
_TIE = 1e-12


@dataclass(frozen=True, eq=False)
class Prediction:
    """`log_scores[state, row]` is ln P(state | row), plus some constant for each row.

    Without a target there are no `states`, and its one line holds each row's log-probability.

    >>> prediction = Prediction(("no", "yes"), np.log([[0.2, 0.1], [0.2, 0.3]]))
    >>> prediction.best.tolist(), prediction.probabilities.round(2).tolist()
    ([0, 1], [[0.5, 0.5], [0.25, 0.75]])
    """

    states: tuple[str, ...]
    log_scores: Floats

    @cached_property
    def _peak(self) -> Floats:
        peak: Floats = self.log_scores.max(axis=0)
        return peak

    @cached_property
    def possible(self) -> Bools:
        return self._peak > -np.inf

    @cached_property
    def best(self) -> Ints:
        """The likeliest state, the first of equals, or `MISSING` for an impossible row."""
        states = len(self.log_scores)
        countdown = np.arange(states, 0, -1, dtype=np.int16)[:, None]
        # Several times quicker than `argmax`, which is slow along a short axis.
        first = states - ((self.log_scores >= self._peak - _TIE) * countdown).max(axis=0)
        return np.where(self.possible, first, MISSING).astype(np.int64)

    @cached_property
    def probabilities(self) -> Floats:
        """A line per row and a column per state. An impossible row has NaN."""
        with np.errstate(invalid="ignore"):
            shares = np.exp(self.log_scores - self._peak)
        shares /= shares.sum(axis=0)
        return shares.T

    @cached_property
    def log_probabilities(self) -> Floats:
        """The same in logarithms, which do not underflow."""
        with np.errstate(invalid="ignore"):
            return (self.log_scores - log_sum(self.log_scores)).T


def predict(engine: Engine, codes: Codes, target: int | None) -> Prediction:
    """Whatever `codes` holds for the target is ignored."""
    states = () if target is None else engine.model.variables[target].states
    scores = np.zeros((len(states) or 1, codes.shape[1]))
    if codes.shape[1] and not _solve(engine, target, codes, scores):
        if target is not None:
            codes = without_idle_gaps(engine, target, codes)
        if target is None or not _solve(engine, target, codes, scores):
            _solve_in_groups(engine, target, codes, scores)
    return Prediction(states, np.minimum(scores, 0.0, out=scores))


def _solve(engine: Engine, target: int | None, codes: Codes, scores: Floats) -> bool:
    """Fill in the scores, unless the rows' gaps differ too much for one plan."""
    seen, missed = codes.max(axis=1) != MISSING, codes.min(axis=1) == MISSING
    if target is None and not seen.any():
        return True
    recipe = Recipe(engine, target, seen, missed, codes.shape[1])
    if not recipe.is_worthwhile():
        return False
    recipe.log_joint(codes, scores)
    return True


def _solve_in_groups(engine: Engine, target: int | None, codes: Codes, scores: Floats) -> None:
    """Sort the rows by their gaps and halve them until plans are cheap, or one per pattern."""
    gaps = np.ascontiguousarray(np.packbits(codes == MISSING, axis=0).T)
    patterns = np.unique(gaps.view(f"V{gaps.shape[1]}").ravel(), return_inverse=True)[1]
    order = patterns.argsort()
    patterns, codes, found = patterns[order], codes.take(order, axis=1), np.zeros_like(scores)
    unsolved = [(0, len(order))]
    while unsolved:
        start, stop = unsolved.pop()
        middle = max(patterns[(start + stop) // 2], patterns[start] + 1)
        cut = int(patterns.searchsorted(middle))
        for part in (slice(start, cut), slice(cut, stop)):
            if not _solve(engine, target, codes[:, part], found[:, part]):
                unsolved.append((part.start, part.stop))
    scores[:, order] = found
