"""JSON Lines: an object a line, with its values kept as typed."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from bayesfleet import limits
from bayesfleet.arrays import Bytes
from bayesfleet.rows import tidying
from bayesfleet.rows.bad_rows import BadRow
from bayesfleet.rows.blocks import threads_for
from bayesfleet.rows.chunk import Chunk
from bayesfleet.rows.columns import Wanted
from bayesfleet.rows.numbers import USUAL, Notation

_GROWTH = 3
_SPARE_KEYS = 1_000


class JsonParser:
    def __init__(
        self, source: str, wanted: Wanted, *, unit: str = "line", notation: Notation = USUAL
    ) -> None:
        self._source, self._wanted, self._unit, self._notation = source, wanted, unit, notation
        self.keys: dict[str, None] = {}
        """The keys seen so far, in order."""

    def parse(self, block: bytes, line: int, final: bool) -> tuple[Chunk, int, int]:
        """Whole lines from number `line` on. Also returns how many bytes and lines were used."""
        data = np.frombuffer(block, np.uint8)
        tidy = np.empty(_GROWTH * len(data), np.uint8)
        records = np.empty((np.count_nonzero(data <= ord("\r")), tidying.FACTS), np.int64)
        found, size, lines = tidying.tidy_json(data, tidy, records)
        records = records[:found]
        is_good = records[:, tidying.GOOD] == 1
        try:
            by_key = self._split(
                tidy[:size], _GROWTH * int(np.diff(records[:, 1:3]).max(initial=0))
            )
        except pa.ArrowInvalid:
            # Arrow names no culprit, so this one block is read a line at a time.
            objects = [_load(text) for text in tidy[:size].tobytes().splitlines()]
            is_good[is_good] = [each is not None for each in objects]
            by_key = self._transpose([each for each in objects if each is not None])

        def text(start: int, end: int) -> str:
            return block[start:end].decode().rstrip("\r\n")

        malformed = [
            BadRow(
                self._source,
                line + at,
                None,
                None,
                _fault(text(start, end)),
                text(start, end),
                self._unit,
            )
            for at, start, end in records[~is_good, :3].tolist()
        ]
        at, starts, ends = records[is_good].T[:3]
        chunk = Chunk(
            self._source,
            by_name(by_key, self._wanted),
            line + at,
            self._unit,
            self._notation,
            lambda row: text(starts[row], ends[row]),
            malformed,
        )
        return chunk, len(block), lines

    def _split(self, text: Bytes, longest: int) -> dict[str, pa.Array]:
        """Raises `ArrowInvalid` at a broken line, and at a key that is new."""
        if not len(text):
            return {}
        if not self.keys:
            self._note(_load(text[: np.argmax(text == ord("\n"))].tobytes()) or ())
        threads = threads_for(len(text))
        table = pyarrow.json.read_json(
            pa.BufferReader(pa.py_buffer(text)),
            pyarrow.json.ReadOptions(
                use_threads=threads > 1, block_size=len(text) // threads + longest
            ),
            pyarrow.json.ParseOptions(
                pa.schema((key, pa.string()) for key in self.keys),
                unexpected_field_behavior="error",
            ),
        )
        return {key: table[key].combine_chunks() for key in self.keys}

    def _note(self, keys: Iterable[str]) -> None:
        room = (
            limits.VARIABLES if self._wanted.everything else len(self._wanted.names) + _SPARE_KEYS
        )
        for key in keys:
            if len(self.keys) < room or (self._wanted.names and self._wanted.name_of(key)):
                self.keys[key] = None

    def _transpose(self, objects: list[dict[str, str | None]]) -> dict[str, pa.Array]:
        self._note(dict.fromkeys(chain.from_iterable(objects)))
        keys = [key for key in self.keys if self._wanted.name_of(key) is not None]
        rows = pa.array(objects, pa.struct([(key, pa.string()) for key in keys]))
        return dict(zip(keys, rows.flatten(), strict=True))


def by_name(by_key: Mapping[str, pa.Array], wanted: Wanted) -> dict[str, pa.Array]:
    """The wanted columns. Records may spell a key differently; within one, the exact key wins."""
    spellings: dict[str, list[pa.Array]] = defaultdict(list)
    for key, column in by_key.items():
        if (name := wanted.name_of(key)) is not None:
            spellings[name].insert(0 if key == name else len(by_key), column)
    return {
        name: columns[0] if len(columns) == 1 else pc.coalesce(*columns)
        for name, columns in spellings.items()
    }


def _without_repeats(pairs: list[tuple[str, str | None]]) -> dict[str, str | None]:
    record = dict(pairs)
    if len(record) < len(pairs):
        key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(f"it has the key {key!r} twice")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _load(tidy: bytes) -> dict[str, str | None] | None:
    try:
        record: dict[str, str | None] = _DECODER.decode(tidy.decode())
        if b"\\u" in tidy:
            json.dumps(record, ensure_ascii=False).encode()  # Half a surrogate pair is not text.
    except (ValueError, RecursionError):
        return None
    return record


def _fault(text: str) -> str:
    detail = ""
    try:
        _DECODER.decode(text)
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        detail = ": it is cut short" if is_cut else f": {error.msg} at character {error.pos + 1}"
    except (ValueError, RecursionError) as error:
        detail = f": {error}"
    return f"this is not one whole JSON object{detail}"
