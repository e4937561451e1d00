"""What the thesis holds fixed, and how much of it to run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

import numpy as np

from bayesfleet.arrays import Floats
from bayesfleet.formats import read_network
from bayesfleet.model import FittedModel
from bayesfleet.protocols.settings import Settings
from bayesfleet.simulation.run import by_name
from benchmarks.support import network_path

Lines: TypeAlias = Iterator[Sequence[object]]
"""A header, then the rows of a table."""

THESIS = Settings(budget="uniform", parent_counters=True)
SITES = 16
SIZES = (5_000, 50_000, 500_000, 5_000_000, 50_000_000)
NETWORKS = ("alarm", "hepar2", "link")
COUNTERS = ("deterministic", "randomized")
FGM = {
    "fgm": replace(THESIS, protocol="fgm"),
    "fgm minimum": replace(THESIS, protocol="fgm", safe_function="minimum"),
    "fgm total": replace(THESIS, protocol="fgm", safe_function="total"),
    "fgm-agms": replace(THESIS, protocol="fgm-agms"),
    "fgm-countmin": replace(THESIS, protocol="fgm-countmin", sketch_error=0.01),
}
BATCHED = by_name(THESIS, "exact", *COUNTERS) | {
    name: settings for name, settings in FGM.items() if " " not in name
}


@dataclass(frozen=True)
class Scale:
    """The most rows in a run, seeds to average over, batches in a simulation, and live fleets."""

    rows: int
    seeds: int
    batches: int
    workers: tuple[int, ...]

    def sizes(self, name: str = "hepar2", sizes: Sequence[int] = SIZES) -> list[int]:
        """A network of many variables stops at a tenth of the rows."""
        most = self.rows // 10 if len(load(name).model.variables) > 500 else self.rows
        return [size for size in sizes if size <= most] or [most]

    def mean(self, measure: Callable[[int], object]) -> Floats:
        return np.mean([measure(seed) for seed in range(self.seeds)], axis=0)


@cache
def load(name: str) -> FittedModel:
    return read_network(network_path(name))
