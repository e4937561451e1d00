"""Priors, as pseudocounts added to the counts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from bayesfleet import limits
from bayesfleet.arrays import Floats
from bayesfleet.errors import InputError
from bayesfleet.model.layout import Layout


def _check_strength(name: str, strength: float) -> None:
    if not (math.isfinite(strength) and 0 <= strength <= limits.ROW_WEIGHT):
        raise InputError(f"prior: {name} must be from 0 to {limits.ROW_WEIGHT:g}, not {strength:g}")


@dataclass(frozen=True)
class Dirichlet:
    """The same pseudocount in every cell. 0 is plain maximum likelihood."""

    pseudocount: float = 1.0

    def __post_init__(self) -> None:
        _check_strength("dirichlet", self.pseudocount)

    def cells(self, layout: Layout, names: Sequence[str]) -> Floats:
        return np.full(layout.size, float(self.pseudocount))


@dataclass(frozen=True)
class BDeu:
    """`rows` imaginary rows, spread evenly over each family's table."""

    rows: float

    def __post_init__(self) -> None:
        _check_strength("bdeu", self.rows)

    def cells(self, layout: Layout, names: Sequence[str]) -> Floats:
        return layout.spread(self.rows / layout.sizes)


@dataclass(frozen=True)
class Expert:
    """Another network's beliefs, worth `rows` rows in each parent configuration.

    `tables` maps a family's names, child last, to its flat probabilities. A family that is not
    there, as after learning another graph, gets uniform beliefs.
    """

    rows: float
    tables: Mapping[tuple[str, ...], tuple[float, ...]]

    def __post_init__(self) -> None:
        _check_strength("rows", self.rows)

    def cells(self, layout: Layout, names: Sequence[str]) -> Floats:
        beliefs = layout.spread(1.0 / layout.widths)
        for position, family in enumerate(layout.families):
            table = self.tables.get(tuple(names[member] for member in family))
            if table is not None:
                beliefs[layout.offsets[position] : layout.offsets[position + 1]] = table
        return self.rows * beliefs


Prior: TypeAlias = Dirichlet | BDeu | Expert
