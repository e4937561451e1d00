"""Batches back to state names, in a table or a file."""

import csv
import gzip
import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesfleet.errors import InputError
from bayesfleet.files import AnyPath, replacing
from bayesfleet.model import MISSING, Model
from bayesfleet.rows.batch import Batch

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_JSON = (".jsonl", ".ndjson")
_GZIP_LEVEL = 3
_TEXT_CELLS = 1 << 20


def to_arrow(batch: Batch, model: Model) -> pa.RecordBatch:
    """A dictionary column per variable, then the weight and the time if the model names them."""
    columns = {}
    for variable, codes in zip(model.variables, batch.codes, strict=True):
        gaps = codes == MISSING if codes.min(initial=0) == MISSING else None
        indices, states = pa.array(codes, mask=gaps), pa.array(variable.states, pa.string())
        columns[variable.name] = pa.DictionaryArray.from_arrays(indices, states, safe=False)
    if batch.weights is not None and model.weight_column is not None:
        columns.setdefault(model.weight_column, pa.array(batch.weights))
    if batch.times is not None and model.time_column is not None:
        microseconds = np.round(batch.times * 1e6).astype(np.int64)
        columns.setdefault(model.time_column, pa.array(microseconds, pa.timestamp("us", "UTC")))
    return pa.record_batch(columns)


def write_rows(batches: Iterable[Batch], model: Model, path: AnyPath) -> int:
    """Write the format that the extension names, or CSV to `-`. Returns the number of rows."""
    rows = 0
    with _writer(Path(path)) as write:
        for batch in batches:
            write(to_arrow(batch, model))
            rows += len(batch)
        if not rows:
            write(to_arrow(Batch(np.empty((len(model.names), 0), model.code_type)), model))
    return rows


@contextmanager
def _writer(path: Path) -> Iterator[Callable[[pa.RecordBatch], None]]:
    is_gzip = path.suffix.lower() == ".gz"
    suffix = (
        ".csv" if str(path) == "-" else (path.with_suffix("") if is_gzip else path).suffix.lower()
    )
    if suffix not in (*_DELIMITERS, *_JSON) and (suffix != ".parquet" or is_gzip):
        raise InputError(
            f"cannot write {path}: rows go in .csv, .tsv or .jsonl (each also .gz), or .parquet"
        )
    with ExitStack() as stack:
        if str(path) == "-":
            file: IO[bytes] = sys.stdout.buffer
        else:
            file = stack.enter_context(stack.enter_context(replacing(path)).open("wb"))
        if is_gzip:
            packed = gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0)
            file = cast(IO[bytes], stack.enter_context(packed))
        yield _ParquetWriter(file, stack) if suffix == ".parquet" else _TextWriter(file, suffix)


class _ParquetWriter:
    def __init__(self, file: IO[bytes], stack: ExitStack) -> None:
        self._file, self._stack = file, stack
        self._writer: pa.parquet.ParquetWriter | None = None

    def __call__(self, table: pa.RecordBatch) -> None:
        import pyarrow.parquet as pq

        if self._writer is None:
            self._writer = self._stack.enter_context(pq.ParquetWriter(self._file, table.schema))
        self._writer.write_batch(table)


class _TextWriter:
    """Quotes each state once and has Arrow join the rows. Its CSV writer quotes every cell."""

    def __init__(self, file: IO[bytes], suffix: str) -> None:
        self._file = file
        self._delimiter = _DELIMITERS.get(suffix)
        self._needs_header = self._delimiter is not None

    def __call__(self, table: pa.RecordBatch) -> None:
        between = self._delimiter or ", "
        if self._needs_header:
            self._file.write(f"{between.join(map(self._quoted, table.schema.names))}\n".encode())
            self._needs_header = False
        last = table.num_columns - 1
        spellers = [
            self._speller(table, position, position == last) for position in range(last + 1)
        ]
        step = max(_TEXT_CELLS // table.num_columns, 1_024)
        for start in range(0, len(table), step):
            columns = table.slice(start, step).columns
            cells = [spell(column) for spell, column in zip(spellers, columns, strict=True)]
            lines = pc.binary_join_element_wise(*cells, between)
            self._file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])

    def _speller(
        self, table: pa.RecordBatch, position: int, is_last: bool
    ) -> Callable[[pa.Array], pa.Array]:
        """A function from the column's values to their text, with the punctuation around it."""
        before, after, gap = "", "\n" * is_last, ""
        if self._delimiter is None:
            before = f"{'{' * (position == 0)}{self._quoted(table.schema.names[position])}: "
            after, gap = "}\n" * is_last, "null"
        whole = table.column(position)
        if not pa.types.is_dictionary(whole.type):
            quote = '"' * (self._delimiter is None and pa.types.is_timestamp(whole.type))
            return lambda part: pc.binary_join_element_wise(
                before + quote, part.cast(pa.string()), quote + after, ""
            )
        texts = [*map(self._quoted, whole.dictionary.to_pylist()), gap]
        cells = pa.array([f"{before}{text}{after}" for text in texts])
        return lambda part: cells.take(part.indices.fill_null(len(texts) - 1))

    def _quoted(self, text: str) -> str:
        if self._delimiter is None:
            return json.dumps(text, ensure_ascii=False)
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow([text])
        return line.getvalue().removesuffix("\r\n")
