"""Score candidate families, asking for each table once and for many at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from bayesfleet import limits
from bayesfleet.arrays import Floats
from bayesfleet.model import Layout
from bayesfleet.structure.constraints import Constraints, members
from bayesfleet.structure.options import Score
from bayesfleet.structure.scores import family_scores, parent_gains

Tables: TypeAlias = Callable[[Layout], Floats]
"""The pooled counts of a layout's families. It must count the same rows at every call."""

Family: TypeAlias = tuple[int, int]
"""A child, and the set of its parents."""

# Gains below this share of the rows are rounding.
_NEGLIGIBLE = 1e-11
# This many parameters pay as much for noise as one arc. Tuned on samples of known networks.
_PARAMETERS_PER_ARC = 20


class Verdict(NamedTuple):
    """A family's score, and the set of its parents that do not earn their place."""

    value: float
    idle: int


class Judge:
    """Keeps a verdict on every family that it has been asked about.

    With missing values, each family rests on the rows that it covers whole. Its score is scaled up
    to all `weight` rows, which is the node-average likelihood of Bodewes and Scutari (2021).
    Families then differ by sampling noise of order √rows, so each arc pays for that noise too.
    Whether a parent is idle is decided on one table, where the noise cancels; so weak arcs, which
    that paper's penalty would lose, are kept. On complete rows all this is the plain score.
    """

    def __init__(
        self, tables: Tables, constraints: Constraints, score: Score, weight: float
    ) -> None:
        self._tables = tables
        self._constraints = constraints
        self._score = score
        self._weight = weight
        self.verdicts: dict[Family, Verdict] = {}

    def hear(self, families: Iterable[Family]) -> None:
        """Make sure that `verdicts` has these."""
        new = [family for family in dict.fromkeys(families) if family not in self.verdicts]
        listed = tuple((*members(parents), child) for child, parents in new)
        verdicts = (
            verdict
            for layout in _requests(Layout(self._constraints.cardinalities, listed))
            for verdict in self._judge(layout)
        )
        self.verdicts.update(zip(new, verdicts, strict=True))

    def _judge(self, layout: Layout) -> Iterator[Verdict]:
        counts = self._tables(layout)
        covered = np.add.reduceat(counts, layout.offsets[:-1])
        values = self._scaled(layout, family_scores(layout, counts, self._score), covered)
        gains = parent_gains(layout, counts, self._score)
        idle = iter((gains <= _NEGLIGIBLE * self._weight).tolist())
        for family, value in zip(layout.families, values.tolist(), strict=True):
            yield Verdict(value, sum(1 << parent for parent in family[:-1] if next(idle)))

    def _scaled(self, layout: Layout, scores: Floats, covered: Floats) -> Floats:
        incomplete = (covered > 0) & (covered < self._weight * (1 - 1e-9))
        if not incomplete.any():
            return scores
        scale = np.divide(self._weight, covered, out=np.ones(len(covered)), where=incomplete)
        arcs = np.array([len(family) - 1 for family in layout.families])
        noise = np.sqrt(self._weight * (scale - 1))
        parameters = layout.sizes - layout.sizes // layout.widths
        scaled: Floats = scale * scores - noise * (arcs + parameters / _PARAMETERS_PER_ARC)
        return scaled


def _requests(layout: Layout) -> Iterator[Layout]:
    """The layout in parts that each fit in one message."""
    if 0 < layout.size <= limits.REQUESTED_CELLS:
        yield layout
        return
    first = 0
    while first < len(layout.families):
        fitting = layout.offsets.searchsorted(
            layout.offsets[first] + limits.REQUESTED_CELLS, "right"
        )
        last = max(first + 1, int(fitting) - 1)
        yield Layout(layout.cardinalities, layout.families[first:last])
        first = last
