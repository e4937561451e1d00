"""Which tables a question needs."""

from collections.abc import Container, Iterable
from functools import lru_cache

from bayesfleet.inference.ordering import greedy_order
from bayesfleet.inference.plan import symbol
from bayesfleet.model import Layout


class Graph:
    """What inference knows of a layout before it sees any numbers.

    `members` lists each table's axes, child last; a parent with one state says nothing and gets
    none. `scopes` spells the same in symbols, whose alphabetical order is an elimination order
    that suits most questions.
    """

    def __init__(self, layout: Layout) -> None:
        widths = layout.cardinalities
        self.parents = [
            [parent for parent in family[:-1] if widths[parent] > 1] for family in layout.families
        ]
        self.members = [(*parents, child) for child, parents in enumerate(self.parents)]
        order = greedy_order(self.members, dict(enumerate(widths)))
        self.symbols = {variable: symbol(rank) for rank, variable in enumerate(order)}
        self.variables = {mark: variable for variable, mark in self.symbols.items()}
        self.sizes = {mark: widths[variable] for mark, variable in self.variables.items()}
        self.scopes = ["".join(map(self.symbols.__getitem__, axes)) for axes in self.members]

    def ancestral(self, variables: Iterable[int]) -> list[int]:
        """The variables and their ancestors. Every other table sums to 1 (Shachter, 1986)."""
        seen = set(variables)
        found, parents = list(seen), self.parents
        for variable in found:
            for parent in parents[variable]:
                if parent not in seen:
                    seen.add(parent)
                    found.append(parent)
        return found

    def linked(
        self, seeds: Iterable[int], families: Iterable[int], observed: Container[int]
    ) -> list[int]:
        """The `seeds`, and the families that chains of unobserved variables tie to them.

        The rest only scale the seeds' product, so they cancel in a posterior.
        """
        mentions: dict[int, list[int]] = {}
        for family in families:
            for member in self.members[family]:
                if member not in observed:
                    mentions.setdefault(member, []).append(family)
        seen = set(seeds)
        found = list(seen)
        for family in found:
            for member in self.members[family]:
                for other in mentions.pop(member, ()):
                    if other not in seen:
                        seen.add(other)
                        found.append(other)
        return found


@lru_cache(maxsize=8)
def graph_of(layout: Layout) -> Graph:
    """Shared, since a live model's numbers change far more often than its graph."""
    return Graph(layout)
