"""One plan that answers many rows at once, each with its own values and gaps."""

from functools import cached_property, partial, reduce

import numpy as np

from bayesfleet.arrays import Bools, Codes, Floats
from bayesfleet.inference.elimination import TRUSTED, eliminate, eliminate_logs, logarithm
from bayesfleet.inference.engine import Engine
from bayesfleet.inference.lookup import Lookup
from bayesfleet.inference.plan import ROWS
from bayesfleet.model import MISSING

_CHUNK_ROWS = 8_192
_CHUNK_CELLS = 1 << 21
# Tables are multiplied in advance while the product stays in the processor's cache.
_JOINED_CELLS = 1 << 15
# Planning takes about as long, per family, as multiplying this many cells.
_PLANNING_CELLS = 30_000
# With less work than this per family and row, no other plan would be much cheaper.
_CHEAP_CELLS = 200


class Recipe:
    """For `rows` rows in which variables are `seen` at least once, and `missed` at least once.

    A variable that is always there is looked up, and so is one without children, since a gap in it
    only drops its table. Any other is summed over, times a factor that rules out the states that
    a row contradicts: the evidence indicators of Darwiche, "A differential approach" (2003).
    """

    def __init__(
        self, engine: Engine, target: int | None, seen: Bools, missed: Bools, rows: int
    ) -> None:
        self._engine, self._target, self._rows = engine, target, rows
        graph, wanted = engine.graph, [] if target is None else [target]
        present = set(np.flatnonzero(seen).tolist()).difference(wanted)
        families = graph.ancestral([*wanted, *present])
        self._gapped = present.intersection(np.flatnonzero(missed).tolist())
        parents = {parent for family in families for parent in graph.parents[family]}
        indicated = self._gapped & parents
        self._keyed = present - indicated
        if target is not None:
            seeds = [target, *engine.families_with_zeros.intersection(families)]
            families = graph.linked(seeds, families, self._keyed)
        self._families = families
        self._indicated = sorted(indicated.intersection(families))
        scopes = engine.scopes(families, target, self._keyed)
        self._scopes = [
            scope if self._keyed.isdisjoint(graph.members[family]) else scope + ROWS
            for family, scope in zip(families, scopes, strict=True)
        ]
        self._indicator_scopes = [graph.symbols[variable] + ROWS for variable in self._indicated]

    def is_worthwhile(self) -> bool:
        """False if it would be better to plan apart for rows with different gaps."""
        if not self._gapped:
            return True
        draft = self._engine.plan(self._scopes + self._indicator_scopes, self._target, search=False)
        cells = draft.cells / len(self._families)
        cheap = cells <= _CHEAP_CELLS or cells * self._rows <= _PLANNING_CELLS
        return cheap and draft.largest <= self._engine.cell_limit

    def log_joint(self, codes: Codes, out: Floats) -> None:
        """Set `out[state, row]` to ln P(state, row); with a target, up to a constant per row."""
        engine = self._engine
        scopes = [scope for scope, _ in self._groups] + self._indicator_scopes
        plan = engine.plan(scopes, self._target, min(self._rows, _CHUNK_ROWS))
        engine.check_size(plan, scopes, self._target)
        held = plan.largest + sum(lookup.table[..., 0].size for lookup in self._lookups)
        step = max(1, min(_CHUNK_ROWS, _CHUNK_CELLS // held))
        for start in range(0, self._rows, step):
            chunk, logs = codes[:, start : start + step], out[:, start : start + step]
            factors = [lookup.pick(chunk) for lookup in self._lookups] + self._indicators(chunk)
            logs[:] = logarithm(eliminate(plan, factors, chunk.shape[1])).reshape(len(out), -1)
            # Where the tables have zeros, a state may be ruled out without any underflow.
            level = logs.max(axis=0) if engine.families_with_zeros else logs.min(axis=0)
            if len(doubtful := np.flatnonzero(level < np.log(TRUSTED))):
                chunk = chunk.take(doubtful, axis=1)
                factors = [lookup.pick(chunk) for lookup in self._log_lookups]
                factors += map(logarithm, self._indicators(chunk))
                logs[:, doubtful] = eliminate_logs(plan, factors).reshape(len(out), -1)

    def _indicators(self, codes: Codes) -> list[Floats]:
        widths, factors = self._engine.model.layout.cardinalities, []
        for variable in self._indicated:
            states, values = np.arange(widths[variable], dtype=codes.dtype), codes[variable]
            factors.append(((values == states[:, None]) | (values == MISSING)).astype(float))
        return factors

    @cached_property
    def _groups(self) -> list[tuple[str, list[Lookup]]]:
        """Lookups of one scope, in groups whose product is smaller than the work that it saves."""
        groups: list[tuple[str, list[Lookup]]] = []
        filling: dict[str, tuple[list[Lookup], int]] = {}
        tables, members = self._engine.tables, self._engine.graph.members
        for family, scope in zip(self._families, self._scopes, strict=True):
            gapped = family in self._gapped and family in self._keyed
            lookup = Lookup.of(tables[family], members[family], self._keyed, gapped)
            group, positions = filling.get(scope, ([], 1))
            positions *= lookup.positions
            cells = positions * lookup.table[..., 0].size
            if not group or positions * 4 > self._rows or cells > _JOINED_CELLS:
                group, positions = [], lookup.positions
                groups.append((scope, group))
            group.append(lookup)
            filling[scope] = group, positions
        return groups

    @cached_property
    def _lookups(self) -> list[Lookup]:
        join = partial(Lookup.joined, times=np.multiply)
        return [reduce(join, group) for _, group in self._groups]

    @cached_property
    def _log_lookups(self) -> list[Lookup]:
        join = partial(Lookup.joined, times=np.add)
        return [reduce(join, map(Lookup.in_logs, group)) for _, group in self._groups]
