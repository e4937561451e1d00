"""The quickest way to turn each of a chunk's columns into codes, worked out once per chunk."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesfleet.arrays import Codes, Ints
from bayesfleet.model import MISSING
from bayesfleet.rows import lookup
from bayesfleet.rows.chunk import as_text
from bayesfleet.rows.states import StateReader

_SMALL_INTEGERS = 128
_STRING, _INT8, _INT32 = pa.string(), pa.int8(), pa.int32()


class Recipe:
    """Add every variable, then fill in any ranges of the rows."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._lines: dict[lookup.Kernel, list[lookup.PlanLine]] = defaultdict(list)
        self._ready: dict[int, Codes] = {}
        self._with_nulls: dict[int, pa.Array] = {}
        self._borrowed: list[object] = []  # Whatever owns the memory that the plans point to.

    def add(self, variable: int, column: pa.Array | None, reader: StateReader) -> None:
        if column is None or not self._rows:
            self._ready[variable] = np.broadcast_to(np.int8(MISSING), self._rows)
        elif isinstance(column, pa.DictionaryArray):
            table = reader.table(column.dictionary)
            if (kind := column.type.index_type) not in (_INT8, _INT32):
                column, kind = column.indices.cast(_INT32, safe=False), _INT32
            self._add_indices(variable, column, kind.byte_width, table)
        elif _has_small_integers(column):
            table = reader.table(pa.array(np.arange(_SMALL_INTEGERS)))
            self._add_indices(variable, column.cast(_INT8, safe=False), 1, table)
        elif _has_strings(column) and (spellings := reader.spellings(self._rows)):
            column = as_text(column)
            self._lines[lookup.translate_strings].append(spellings.plan(variable, column))
            self._borrow(variable, column, spellings)
        else:
            self._ready[variable] = reader.read(column)

    def fill(self, rows: range, codes: Codes) -> None:
        """Besides states and `MISSING`, this may write `lookup.BAD` and `lookup.UNSEEN`."""
        for kernel, plan in self._plans:
            kernel(plan, rows.start, codes)
        for variable, ready in self._ready.items():
            codes[variable] = ready[rows.start : rows.stop]
        for variable, column in self._with_nulls.items():
            codes[variable] |= _null_mask(column, rows)

    @cached_property
    def _plans(self) -> list[tuple[lookup.Kernel, Ints]]:
        return [(kernel, np.array(lines)) for kernel, lines in self._lines.items()]

    def _add_indices(
        self, variable: int, column: pa.Array, width: int, table: lookup.IndexTable
    ) -> None:
        kernel = lookup.translate_narrow if width == 1 else lookup.translate_wide
        self._lines[kernel].append(table.plan(variable, column, width))
        self._borrow(variable, column, table)

    def _borrow(self, variable: int, column: pa.Array, table: object) -> None:
        self._borrowed += column, table
        if column.null_count:
            self._with_nulls[variable] = column


def _has_strings(column: pa.Array) -> bool:
    return isinstance(column, pa.StringArray | pa.LargeStringArray | pa.StringViewArray)


def _has_small_integers(column: pa.Array) -> bool:
    """Whether the values can serve as their own indices."""
    if not isinstance(column, pa.IntegerArray) or column.null_count == len(column):
        return False
    extremes = pc.min_max(column).as_py()
    return bool(extremes["min"] >= 0 and extremes["max"] < _SMALL_INTEGERS)


def _null_mask(column: pa.Array, rows: range) -> Codes:
    """`MISSING`, which is all ones, where the column is null, and 0 elsewhere."""
    first, skipped = divmod(column.offset + rows.start, 8)
    bitmap = np.frombuffer(column.buffers()[0], np.uint8)[first:]
    valid = np.unpackbits(bitmap, count=skipped + len(rows), bitorder="little")[skipped:]
    return valid.view(np.int8) - np.int8(1)
