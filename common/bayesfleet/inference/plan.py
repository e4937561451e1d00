"""Bucket elimination (Dechter, 1999), worked out on scopes before any number is touched."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from bayesfleet.inference.graph import Graph
from bayesfleet.inference.ordering import greedy_order

Scope: TypeAlias = Sequence[int]
Step: TypeAlias = tuple[list[int], list[int]]

# Looking for a better order takes about as long, per variable, as multiplying this many cells.
_CELLS_WORTH_A_SEARCH = 2_000


class Plan(NamedTuple):
    """Each step multiplies some factors over a list of variables, and sums out the first.

    Factors are numbered as in `scopes`, where each step's result follows those given at the start.
    The `leftovers` have no axis but the target's, and their product is the answer.
    """

    scopes: list[Scope]
    steps: list[Step]
    leftovers: list[int]
    cells: int
    largest: int


def make_plan(graph: Graph, scopes: list[Scope], target: int | None, rows: int = 1) -> Plan:
    """Try the graph's standing order, and search for another only while that could pay."""
    hidden = set().union(*scopes) - {target}
    plan = _follow(sorted(hidden, key=graph.ranks.__getitem__), scopes, target, graph.sizes)
    for by_fill, effort in ((False, 1), (True, 8)):
        if plan.cells * rows <= effort * _CELLS_WORTH_A_SEARCH * len(hidden):
            break
        order = greedy_order(scopes, graph.sizes, target, by_fill=by_fill)
        plan = min(plan, _follow(order, scopes, target, graph.sizes), key=lambda one: one.cells)
    return plan


def _follow(
    order: list[int], given: Iterable[Scope], target: int | None, sizes: Sequence[int]
) -> Plan:
    places: dict[int | None, int] = {variable: place for place, variable in enumerate(order)}
    places[target] = last = len(order)
    place_of, size_of = places.__getitem__, sizes.__getitem__
    scopes = list(given)
    buckets: list[list[int]] = [[] for _ in range(last + 1)]
    for factor, scope in enumerate(scopes):
        buckets[min(map(place_of, scope)) if scope else last].append(factor)
    steps, cells = [], [0]
    for bucket in buckets[:last]:
        variables = sorted(set().union(*[scopes[factor] for factor in bucket]), key=place_of)
        steps.append((bucket, variables))
        cells.append(math.prod(map(size_of, variables)))
        buckets[place_of(variables[1]) if len(variables) > 1 else last].append(len(scopes))
        scopes.append(variables[1:])
    return Plan(scopes, steps, buckets[last], sum(cells), max(cells))
