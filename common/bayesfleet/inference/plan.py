"""Bucket elimination (Dechter, 1999), worked out on scopes before any number is touched.

A scope is a string with a symbol for each axis of a factor, as in `einsum`. Strings sort, join and
search at the speed of C, which is what makes a fresh plan for every question affordable.
"""

from collections import defaultdict
from collections.abc import Mapping
from math import prod
from typing import NamedTuple, TypeAlias

from bayesfleet.inference.ordering import greedy_order

# The two axes that are never summed out. They sort after every `symbol`.
TARGET = "\ufffc"
ROWS = "\ufffd"
KEPT = TARGET + ROWS

# Steps are fused up to this size, where the arithmetic starts to cost more than a call to NumPy.
_FUSED_CELLS = 300
# Looking for a better order takes about as long, per variable, as multiplying this many cells.
_SEARCH_CELLS = {"size": 10_000, "fill": 25_000}
HOPELESS_CELLS = 1 << 50
"""Planning stops at a step this large, and leaves the plan unfinished."""

Step: TypeAlias = tuple[list[int], str, int]
"""Which factors to multiply, the axes to sum out of their product, and its number of cells."""


def symbol(rank: int) -> str:
    return chr(0x100 + rank)


class Plan(NamedTuple):
    """Factors are numbered as in `scopes`. A step is filed under the factor that it makes.

    The last step gives the answer. `cells` is the work for one row, over all steps.
    """

    scopes: list[str]
    steps: dict[int, Step]
    cells: int

    @property
    def largest(self) -> int:
        return max(cells for _, _, cells in self.steps.values())

    def bottleneck(self, given: list[str]) -> str:
        """An axis of the largest step, as it was spelt in the `given` scopes."""
        _, summed, _ = max(self.steps.values(), key=lambda step: step[2])
        axis = summed[:1] or TARGET
        return "".join(given)["".join(self.scopes).index(axis)]


def make_plan(
    scopes: list[str],
    sizes: Mapping[str, int],
    target_states: int,
    rows: int = 1,
    search: bool = True,
) -> Plan:
    """Try alphabetical order, and search for a better one only while that could pay.

    >>> plan = make_plan(["a", "ab", "b" + TARGET], {"a": 10, "b": 30}, target_states=2)
    >>> plan.steps
    {3: ([0, 1], 'a', 300), 4: ([2, 3], 'b', 60), 5: ([4], '', 2)}
    """
    order = sorted(set("".join(scopes)).difference(KEPT))
    known = {axis: sizes[axis] for axis in order} | {TARGET: target_states, ROWS: 1}
    fused = _FUSED_CELLS // rows
    plan = _follow(order, scopes, known, fused)
    for cost, cells in _SEARCH_CELLS.items():
        if not search or len(order) < 2 or plan.cells * rows <= cells * len(order):
            break
        order = greedy_order(scopes, known, KEPT, by_fill=cost == "fill")
        renamed = {ord(axis): symbol(rank) for rank, axis in enumerate(order)}
        rival = _follow(
            list(renamed.values()),
            [scope.translate(renamed) for scope in scopes],
            {axis.translate(renamed): size for axis, size in known.items()},
            fused,
        )
        if rival.cells < plan.cells:
            plan = rival
        if plan.cells >= HOPELESS_CELLS:
            break
    return plan


def _follow(order: list[str], given: list[str], sizes: Mapping[str, int], fused: int) -> Plan:
    scopes, size_of = given.copy(), sizes.__getitem__
    buckets: dict[str, list[int]] = defaultdict(list)
    for factor, scope in enumerate(scopes):
        buckets[min(scope) if scope else ROWS].append(factor)
    steps: dict[int, Step] = {}
    shrinks: dict[int, int] = {}
    total = 0
    for axis in order:
        bucket = buckets[axis]
        axes = sorted(set("".join([scopes[factor] for factor in bucket])))
        cells, shrink, summed = prod(map(size_of, axes)), sizes[axis], axis
        total += cells
        if cells >= HOPELESS_CELLS:
            return Plan(scopes, {len(scopes): (bucket, axis, cells)}, total)
        while bucket[-1] in steps and cells * shrinks[bucket[-1]] <= fused:
            made = bucket.pop()
            factors, inner, _ = steps.pop(made)
            bucket = factors + bucket
            cells, shrink, summed = cells * shrinks[made], shrink * shrinks[made], summed + inner
        made = len(scopes)
        steps[made], shrinks[made] = (bucket, summed, cells), shrink
        scopes.append("".join(axes[1:]))
        buckets[axes[1] if len(axes) > 1 else ROWS].append(made)
    last = buckets[TARGET] + buckets[ROWS]
    steps[len(scopes)] = last, "", sizes[TARGET]
    scopes.append("".join(sorted(set("".join([scopes[factor] for factor in last])))))
    return Plan(scopes, steps, total + sizes[TARGET])
