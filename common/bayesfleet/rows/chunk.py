"""Rows as read, before encoding: what every format produces."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bayesfleet.arrays import Ints
from bayesfleet.errors import InputError
from bayesfleet.rows.bad_rows import BadRow
from bayesfleet.rows.numbers import USUAL, Notation


@dataclass(frozen=True, eq=False)
class Chunk:
    """Arrow columns under the names that were asked for, and where each row came from.

    `record` gives a row's original text. `malformed` rows could not be split into columns.
    `blanks` are the lines passed over that could be rows in which nothing is known: those of bare
    separators, in a file that has no other columns than these.
    """

    source: str
    columns: Mapping[str, pa.Array]
    positions: Ints | range
    unit: str = "line"
    notation: Notation = USUAL
    record: Callable[[int], str] | None = None
    malformed: Sequence[BadRow] = ()
    blanks: Sequence[int] = ()

    def __len__(self) -> int:
        return len(self.positions)

    def with_empty_rows(self, lines: Sequence[int]) -> "Chunk":
        """With a row of nulls at each of these lines."""
        positions = np.concatenate((self.positions, lines))
        order = positions.argsort(kind="stable")
        rows, record = pa.array(order, mask=order >= len(self)), self.record
        return replace(
            self,
            columns={name: column.take(rows) for name, column in self.columns.items()},
            positions=positions[order],
            record=record and (lambda row: record(order[row])),
        )

    def value(self, row: int, column: str) -> str | None:
        if column not in self.columns:
            return None
        text: str | None = as_text(self.columns[column].slice(row, 1))[0].as_py()
        return text

    def bad_row(self, row: int, column: str, reason: str) -> BadRow:
        if self.record is None:
            values = {name: self.value(row, name) for name in self.columns}
            record = json.dumps(values, ensure_ascii=False)
        else:
            record = self.record(row)
        position, value = int(self.positions[row]), self.value(row, column)
        return BadRow(self.source, position, column, value, reason, record, self.unit)


def as_text(values: pa.Array) -> pa.Array:
    """Any column as plain strings. NaN, which tables use for a gap, becomes null."""
    if values.type == pa.string():
        return values
    if pa.types.is_dictionary(values.type):
        if len(values) < len(values.dictionary) and values.type.value_type != pa.string_view():
            return as_text(values.dictionary_decode())
        return as_text(values.dictionary).take(values.indices)
    if pa.types.is_floating(values.type):
        values = pa.array(values.to_numpy(zero_copy_only=False), from_pandas=True)
    try:
        return values.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise InputError(f"values of type {values.type} cannot be read as text") from None
