"""One plan that answers many rows at once, each with its own values and gaps."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesfleet.arrays import Bools, Codes, Floats
from bayesfleet.inference.elimination import TRUSTED, eliminate, eliminate_logs, logarithm
from bayesfleet.inference.engine import Engine
from bayesfleet.inference.plan import ROWS

_CHUNK_ROWS = 8_192
_CHUNK_CELLS = 1 << 21
# Planning takes about as long, per family, as multiplying this many cells.
_PLANNING_CELLS = 30_000
# With less work than this per family and row, no other plan would be much cheaper.
_CHEAP_CELLS = 200


class _Lookup(NamedTuple):
    """A table whose last axis runs over the joint states of `keys`, which each row picks from.

    The first key varies slowest. If it has gaps, a block of ones follows its states, and `MISSING`
    finds that block as a negative index.
    """

    table: Floats
    keys: list[tuple[int, int]]

    def pick(self, codes: Codes) -> Floats:
        if not self.keys:
            return self.table
        position = codes[self.keys[0][0]].astype(np.intp)
        for variable, states in self.keys[1:]:
            position *= states
            position += codes[variable]
        picked: Floats = self.table.take(position, axis=-1)
        return picked


class Recipe:
    """For rows in which variables are `seen` at least once, and `missed` at least once.

    A variable that is always there is looked up, and so is one without children, since a gap in it
    only drops its table. Any other is summed over, times a factor that rules out the states that
    a row contradicts: the evidence indicators of Darwiche, "A differential approach" (2003).
    """

    def __init__(
        self, engine: Engine, target: int | None, seen: Bools, missed: Bools, rows: int
    ) -> None:
        self._engine, self._target = engine, target
        graph, wanted = engine.graph, [] if target is None else [target]
        present = set(np.flatnonzero(seen).tolist()).difference(wanted)
        families = graph.ancestral([*wanted, *present])
        self._gapped = present.intersection(np.flatnonzero(missed).tolist())
        parents = {parent for family in families for parent in graph.parents[family]}
        self._looked_up = present - (self._gapped & parents)
        if target is not None:
            seeds = [target, *engine.families_with_zeros.intersection(families)]
            families = graph.linked(seeds, families, self._looked_up)
        self._families = families
        self._indicated = [
            family for family in families if family in present and family not in self._looked_up
        ]
        scopes = engine.scopes(families, target, self._looked_up)
        self._scopes = [
            scope if self._looked_up.isdisjoint(graph.members[family]) else scope + ROWS
            for family, scope in zip(families, scopes, strict=True)
        ] + [graph.symbols[variable] + ROWS for variable in self._indicated]
        self._plan = engine.plan(self._scopes, target, min(rows, _CHUNK_ROWS))

    def suits(self, rows: int) -> bool:
        """False if it would be better to plan apart for rows with different gaps."""
        cells = self._plan.cells / len(self._families)
        cheap = cells <= _CHEAP_CELLS or cells * rows <= _PLANNING_CELLS
        return not self._gapped or (cheap and self._plan.largest <= self._engine.cell_limit)

    def log_joint(self, codes: Codes, out: Floats) -> None:
        """Set `out[state, row]` to ln P(state, row); with a target, up to a constant per row."""
        self._engine.check_size(self._plan, self._scopes, self._target)
        held = self._plan.largest + sum(
            lookup.table.size // lookup.table.shape[-1] for lookup in self._lookups
        )
        step = max(1, min(_CHUNK_ROWS, _CHUNK_CELLS // held))
        for start in range(0, codes.shape[1], step):
            chunk, logs = codes[:, start : start + step], out[:, start : start + step]
            joint = eliminate(self._plan, self._factors(self._lookups, chunk), chunk.shape[1])
            logs[:] = logarithm(joint).reshape(len(out), -1)
            # Where the tables have zeros, a state may be ruled out without any underflow.
            level = logs.max(axis=0) if self._engine.families_with_zeros else logs.min(axis=0)
            doubtful = np.flatnonzero(level < np.log(TRUSTED))
            if len(doubtful):
                factors = self._factors(self._log_lookups, chunk[:, doubtful], in_logs=True)
                logs[:, doubtful] = eliminate_logs(self._plan, factors).reshape(len(out), -1)

    def _factors(self, lookups: list[_Lookup], codes: Codes, in_logs: bool = False) -> list[Floats]:
        factors = [lookup.pick(codes) for lookup in lookups]
        for variable in self._indicated:
            states = np.arange(self._engine.model.layout.cardinalities[variable], dtype=codes.dtype)
            allowed = ((codes[variable] == states[:, None]) | (codes[variable] < 0)).astype(float)
            factors.append(logarithm(allowed) if in_logs else allowed)
        return factors

    @cached_property
    def _lookups(self) -> list[_Lookup]:
        return [self._lookup(family) for family in self._families]

    @cached_property
    def _log_lookups(self) -> list[_Lookup]:
        return [_Lookup(logarithm(table), keys) for table, keys in self._lookups]

    def _lookup(self, family: int) -> _Lookup:
        table, members = self._engine.tables[family], self._engine.graph.members[family]
        free = [axis for axis, member in enumerate(members) if member not in self._looked_up]
        keyed = [axis for axis in reversed(range(len(members))) if axis not in free]
        if not keyed:
            return _Lookup(table, [])
        keys = [(members[axis], table.shape[axis]) for axis in keyed]
        if family in self._gapped and family in self._looked_up:
            table = np.concatenate([table, np.ones_like(table[..., :1])], axis=-1)
        table = table.transpose(free + keyed)
        return _Lookup(np.ascontiguousarray(table.reshape(*table.shape[: len(free)], -1)), keys)
