"""A network's tables, cut down to what is observed."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from bayesfleet.arrays import Floats
from bayesfleet.inference.graph import graph_of
from bayesfleet.model import Model

Evidence: TypeAlias = Mapping[int, int]
"""The state of each observed variable, by number."""

_ALL = slice(None)


class Tables(dict[int, Floats]):
    """Flat cells seen as an array per family, with an axis per member. Views are made on demand."""

    def __init__(self, model: Model, cells: Floats) -> None:
        self._layout, self._cells = model.layout, cells
        self.graph = graph_of(model.layout)

    def __missing__(self, family: int) -> Floats:
        shape = [self._layout.cardinalities[member] for member in self.graph.members[family]]
        self[family] = table = self._layout.table(self._cells, family).reshape(shape)
        return table

    def agreeing(self, families: Iterable[int], evidence: Evidence) -> list[Floats]:
        """Each family's cells that agree with the evidence, whose axes drop out."""
        members, unobserved, state = self.graph.members, evidence.keys().isdisjoint, evidence.get
        return [
            self[family]
            if unobserved(members[family])
            else self[family][tuple([state(member, _ALL) for member in members[family]])]
            for family in families
        ]
