"""The order in which to sum variables out, which decides how large the tables get."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

Name = TypeVar("Name", bound=int | str)

# No table with this many axes fits in memory, so there is no use in ranking them.
_HOPELESS_NEIGHBOURS = 40


def greedy_order(
    scopes: Iterable[Collection[Name]],
    sizes: Mapping[Name, int],
    keep: Collection[Name] = (),
    *,
    by_fill: bool = False,
) -> list[Name]:
    """All variables but `keep`, cheapest first (Kjærulff, "Triangulation of graphs", 1990).

    The cost is the size of the table that a variable leaves, or `by_fill`, the links that it adds.

    >>> greedy_order(["ab", "bc", "bd"], dict.fromkeys("abcd", 2), keep="a")
    ['c', 'd', 'b']
    """
    neighbours: dict[Name, set[Name]] = defaultdict(set)
    for scope in scopes:
        for variable in scope:
            neighbours[variable].update(scope)
    for variable, around in neighbours.items():
        around.discard(variable)

    def cost(variable: Name) -> tuple[float, Name]:
        around = neighbours[variable]
        if len(around) > _HOPELESS_NEIGHBOURS:
            return math.inf, variable
        cells = math.prod(map(sizes.__getitem__, around))
        if not by_fill:
            return cells, variable
        linked = sum(map(len, map(around.intersection, map(neighbours.__getitem__, around))))
        return len(around) * (len(around) - 1) - linked - 1 / (1 + cells), variable

    costs = {variable: cost(variable) for variable in neighbours if variable not in keep}
    queue = sorted(costs.values())
    order: list[Name] = []
    while queue:
        price, variable = entry = heapq.heappop(queue)
        if costs.get(variable) != entry:
            continue
        if price == math.inf:
            break
        order.append(variable)
        del costs[variable]
        around = neighbours.pop(variable)
        for other in around:
            theirs = neighbours[other]
            theirs |= around
            theirs.remove(other)
            theirs.remove(variable)
        for other in around.difference(keep):
            costs[other] = cost(other)
            heapq.heappush(queue, costs[other])
    return [*order, *costs]
