"""Sources that already have columns: Arrow, pandas, Polars, dicts of columns, and Parquet."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO

import pyarrow as pa

from bayesfleet import limits
from bayesfleet.errors import InputError
from bayesfleet.model.matching import cell_text
from bayesfleet.rows.chunk import Chunk
from bayesfleet.rows.columns import Wanted

_TABLE = "the table"
_PARQUET_CELLS = 1 << 22
_PARQUET_BUFFER_BYTES = 1 << 16


def table_chunks(table: Any, wanted: Wanted) -> Iterator[Chunk]:
    """At least one chunk."""
    if isinstance(table, pa.RecordBatch):
        return _chunks([table], table.schema, wanted, _TABLE)
    if isinstance(table, Mapping) or hasattr(table, "iloc"):
        table = _from_columns(table, wanted)
    elif hasattr(table, "collect_schema") and hasattr(table, "collect"):
        table = table.collect()
    if isinstance(table, pa.Table):
        return _chunks(table.to_batches(), table.schema, wanted, _TABLE)
    if not hasattr(table, "__arrow_c_stream__"):
        raise InputError(
            "rows must be a path, a pandas, Polars or Arrow table, or a dict of columns, "
            f"not {type(table).__name__}"
        )
    try:
        stream = pa.RecordBatchReader.from_stream(table)
    except pa.ArrowException as error:
        raise InputError(f"{type(table).__name__} is not a table: {error}") from None
    return _chunks(stream, stream.schema, wanted, _TABLE)


def parquet_chunks(file: BinaryIO, wanted: Wanted, source: str) -> Iterator[Chunk]:
    import pyarrow.parquet as pq

    try:
        metadata = pq.read_metadata(file)
        schema = metadata.schema.to_arrow_schema()
        fields = [schema[position] for position in wanted.locate(schema.names, source).values()]
        parquet = pq.ParquetFile(
            file,
            metadata=metadata,
            read_dictionary=[field.name for field in fields if not field.type.num_fields],
            buffer_size=_PARQUET_BUFFER_BYTES,
            pre_buffer=False,
        )
        names = [field.name for field in fields]
        batches = parquet.iter_batches(max(_PARQUET_CELLS // len(names), 1), columns=names)
        yield from _chunks(batches, pa.schema(fields), wanted, source)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is cut short or damaged: {error}") from None


def _chunks(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, wanted: Wanted, source: str
) -> Iterator[Chunk]:
    positions = wanted.locate(schema.names, source)
    done = 0
    for whole in batches:
        for start in range(0, len(whole), limits.BATCH_ROWS):
            batch = (
                whole if len(whole) <= limits.BATCH_ROWS else whole.slice(start, limits.BATCH_ROWS)
            )
            columns = {name: batch.column(position) for name, position in positions.items()}
            yield Chunk(source, columns, range(done + 1, done + len(batch) + 1), "row")
            done += len(batch)
    if not done:
        columns = {name: pa.nulls(0, schema[at].type) for name, at in positions.items()}
        yield Chunk(source, columns, range(0), "row")


def _from_columns(table: Any, wanted: Wanted) -> pa.Table:
    """Convert only the wanted columns: the others may hold anything."""
    if not hasattr(table, "keys") or getattr(table, "ndim", 2) != 2:
        raise InputError(f"{type(table).__name__} is not a table")
    items = list(table.items())
    if not isinstance(table, Mapping):
        levels = [name for name in table.index.names if name is not None and name not in table]
        items += [(name, table.index.get_level_values(name)) for name in levels]
    positions = wanted.locate([str(name) for name, _ in items], _TABLE)
    columns = {name: _to_array(items[position][1]) for name, position in positions.items()}
    if len({len(column) for column in columns.values()}) > 1:
        raise InputError("the columns of a table must be of one length")
    return pa.table(columns)


def _to_array(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise InputError(f"a column must be a sequence of values, not {values!r}")
    if hasattr(values, "cat") and hasattr(values.cat, "codes"):
        codes, states = values.array.codes, values.array.categories
        gaps = codes < 0 if codes.min(initial=0) < 0 else None
        names = states.astype(str) if hasattr(states, "left") else states
        return pa.DictionaryArray.from_arrays(
            pa.array(codes, mask=gaps),
            pa.chunked_array([_to_array(names)]).combine_chunks(),
            safe=False,
        )
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # Python objects of mixed types, such as numbers with the odd "n/a".
        return pa.array(map(cell_text, values), pa.string())
