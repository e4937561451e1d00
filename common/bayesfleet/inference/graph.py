"""Which tables a question needs."""

from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache

from bayesfleet.inference.ordering import greedy_order
from bayesfleet.model import Layout


class Graph:
    """What inference knows of a layout before it sees any numbers.

    A scope lists a table's axes, child last. A parent with one state says nothing and gets no axis.
    """

    def __init__(self, layout: Layout) -> None:
        self.sizes = layout.cardinalities
        self.parents = [family[:-1] for family in layout.families]
        self.scopes = [
            (*(parent for parent in parents if self.sizes[parent] > 1), child)
            for child, parents in enumerate(self.parents)
        ]

    @cached_property
    def ranks(self) -> dict[int, int]:
        """Each variable's place in one elimination order that suits most questions."""
        order = greedy_order(self.scopes, self.sizes)
        return {variable: rank for rank, variable in enumerate(order)}

    def ancestral(self, variables: Iterable[int]) -> set[int]:
        """The variables and their ancestors. Every other table sums to 1 (Shachter, 1986)."""
        found = set(variables)
        pending = list(found)
        for variable in pending:
            for parent in self.parents[variable]:
                if parent not in found:
                    found.add(parent)
                    pending.append(parent)
        return found

    def linked(
        self, seeds: Iterable[int], families: Iterable[int], observed: Collection[int]
    ) -> set[int]:
        """The `seeds`, and the families that chains of unobserved variables tie to them.

        The rest only scale the seeds' product, so they cancel in a posterior.
        """
        mentions: dict[int, list[int]] = {}
        for family in families:
            for member in self.scopes[family]:
                if member not in observed:
                    mentions.setdefault(member, []).append(family)
        found = set(seeds)
        pending = list(found)
        for family in pending:
            for member in self.scopes[family]:
                for other in mentions.pop(member, ()):
                    if other not in found:
                        found.add(other)
                        pending.append(other)
        return found


@lru_cache(maxsize=8)
def graph_of(layout: Layout) -> Graph:
    """Shared, since a live model's numbers change far more often than its graph."""
    return Graph(layout)
