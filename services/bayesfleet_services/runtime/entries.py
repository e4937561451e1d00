"""How one entry of a service's state is written.

A line of JSON, in which each piece of binary data stands as its length, is followed by those
pieces. That is compressed with Zstandard, after its size.
"""

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from bayesfleet.model import Tally

Entry: TypeAlias = dict[str, Any]
"""JSON values, bytes, float arrays and tallies, by name."""

_SIZE_BYTES = 8


def pack(entry: Mapping[str, Any]) -> bytes:
    pieces: list[bytes] = []

    def describe(value: object) -> object:
        if isinstance(value, Tally):
            return {"$tally": vars(value)}
        if isinstance(value, np.ndarray):
            pieces.append(value.astype("<f8", copy=False).tobytes())
            return {"$floats": len(pieces[-1])}
        assert isinstance(value, bytes)
        pieces.append(value)
        return {"$bytes": len(value)}

    plain = b"".join((json.dumps(entry, default=describe).encode(), b"\n", *pieces))
    packed: bytes = pa.compress(plain, "zstd", asbytes=True)
    return len(plain).to_bytes(_SIZE_BYTES, "little") + packed


def unpack(packed: bytes) -> Entry:
    size = int.from_bytes(packed[:_SIZE_BYTES], "little")
    value: bytes = pa.decompress(packed[_SIZE_BYTES:], size, "zstd", asbytes=True)
    end = value.index(b"\n")
    header, position = value[:end], end + 1

    def revive(item: Entry) -> object:
        nonlocal position
        match item:
            case {"$tally": fields}:
                return Tally(**fields)
            case {"$floats": size} | {"$bytes": size}:
                piece, position = value[position : position + size], position + size
                return piece if "$bytes" in item else np.frombuffer(piece, "<f8").astype(np.float64)
        return item

    entry: Entry = json.loads(header, object_hook=revive)
    return entry
