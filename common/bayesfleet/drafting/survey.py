"""One pass over files, in memory that does not grow with their length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesfleet.drafting.cuts import Spread
from bayesfleet.files import AnyPath
from bayesfleet.model.matching import fold
from bayesfleet.rows import read_text_columns
from bayesfleet.rows.numbers import Notation, parse_numbers

_TEXTS_KEPT = 5_000


class Frequent:
    """How often each text occurs. Past a few thousand texts, the rarest are dropped."""

    def __init__(self) -> None:
        self._table = pa.table({"text": pa.array([], pa.string()), "n": pa.array([], pa.int64())})
        self.is_complete = True

    def add(self, texts: pa.Array, counts: pa.Array) -> None:
        both = pa.concat_tables([self._table, self._most(pa.table({"text": texts, "n": counts}))])
        summed = both.group_by("text", use_threads=False).aggregate([("n", "sum")])
        self._table = self._most(pa.table({"text": summed["text"], "n": summed["n_sum"]}))

    def _most(self, table: pa.Table) -> pa.Table:
        if len(table) <= _TEXTS_KEPT:
            return table
        self.is_complete = False
        return table.take(np.argpartition(-table["n"].to_numpy(), _TEXTS_KEPT)[:_TEXTS_KEPT])

    def counts(self) -> dict[str, int]:
        return dict(zip(*self._table.to_pydict().values(), strict=True))


@dataclass
class Column:
    """`texts` counts every value, and `words` those that are not numbers.

    `fresh` counts values new to their block. `steps` counts numbers that are 1 more than the last.
    """

    name: str
    files: set[int] = field(default_factory=set)
    texts: Frequent = field(default_factory=Frequent)
    words: Frequent = field(default_factory=Frequent)
    numbers: Spread = field(default_factory=Spread)
    cells: int = 0
    fresh: int = 0
    steps: int = 0

    def add(self, cells: pa.Array, notation: Notation) -> None:
        coded = pc.dictionary_encode(cells.drop_null())
        texts, codes = coded.dictionary, coded.indices.to_numpy()
        counts = np.bincount(codes, minlength=len(texts))
        values = parse_numbers(texts, notation)
        is_word = ~np.isfinite(values)
        self.texts.add(texts, pa.array(counts))
        self.words.add(texts.filter(is_word), pa.array(counts[is_word]))
        self.numbers.add(values[~is_word], counts[~is_word])
        self.cells += len(codes)
        self.fresh += len(texts)
        with np.errstate(all="ignore"):
            self.steps += int(np.count_nonzero(np.diff(values[codes]) == 1))


@dataclass(frozen=True)
class Survey:
    files: Sequence[AnyPath]
    rows: int
    columns: Sequence[Column]


def survey(files: Sequence[AnyPath], advance: Callable[[int], None]) -> Survey:
    columns: dict[str, Column] = {}
    rows = 0
    for number, file in enumerate(files):
        found: dict[str, Column] = {}
        for block in read_text_columns(file):
            names = block.columns.schema.names
            for name, cells in zip(names, block.columns.columns, strict=True):
                if name not in found:
                    found[name] = _column(name, names, columns, number)
                    found[name].files.add(number)
                found[name].add(cells, block.notation)
            rows += len(block.columns)
            advance(len(block.columns))
    return Survey(files, rows, list(columns.values()))


def _column(name: str, beside: Sequence[str], columns: dict[str, Column], file: int) -> Column:
    """An earlier file's column of this name, however it was spelt there, or a new one."""
    if name not in columns:
        for column in columns.values():
            is_free = column.name not in beside and file not in column.files
            if is_free and fold(column.name) == fold(name):
                return column
    return columns.setdefault(name, Column(name))
