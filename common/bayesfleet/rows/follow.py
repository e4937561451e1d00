"""Read a text file while it grows, and across its rotations."""

import os
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

from bayesfleet.errors import InputError
from bayesfleet.files import AnyPath
from bayesfleet.model import Model
from bayesfleet.rows.bad_rows import OnBad
from bayesfleet.rows.batch import Batch
from bayesfleet.rows.encoder import Encoder
from bayesfleet.rows.sources import is_packed, open_file
from bayesfleet.rows.text import TextReader

_WITNESS_BYTES = 256


class Follower:
    """Each `poll` yields the rows whose lines have ended since the last. It never waits.

    After a poll, `rotated` says that the file was renamed or truncated: all of the old one has
    been yielded, and the next poll starts on the new one.
    """

    def __init__(self, path: AnyPath, model: Model) -> None:
        self._path = Path(path)
        self._encoder = Encoder(model)
        self._file: BufferedReader | None = None
        self._head = self._tail = b""
        self.rotated = False

    def poll(self, now: float, on_bad: OnBad | None = None) -> Iterator[Batch]:
        if self._file is None:
            if self.rotated and not self._path.exists():
                return
            self._start()
        assert self._file is not None
        # Look before reading, so that what was written before a rename is not left behind.
        is_replaced, is_rewritten = self._is_replaced(self._file), self._is_rewritten(self._file)
        while not is_rewritten and (block := self._file.read(self._reader.block_bytes)):
            if not self._tail and is_packed(block):
                raise InputError(f"{self._path} is not plain text, so it cannot be followed")
            self._head += block[: _WITNESS_BYTES - len(self._head)]
            self._tail = (self._tail + block[-_WITNESS_BYTES:])[-_WITNESS_BYTES:]
            yield from self._feed(block, now, on_bad)
            is_rewritten = self._is_rewritten(self._file)
        if is_replaced and not is_rewritten and self._reader.has_begun:
            yield from self._feed(b"", now, on_bad, final=True)
        if is_replaced or is_rewritten:
            self.close()
            self.rotated = True

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None

    def _start(self) -> None:
        self._file = open_file(str(self._path))
        self._reader = TextReader(str(self._path), self._encoder.wanted)
        self._head = self._tail = b""
        self.rotated = False

    def _feed(
        self, block: bytes, now: float, on_bad: OnBad | None, *, final: bool = False
    ) -> Iterator[Batch]:
        for chunk in self._reader.feed(block, final=final):
            yield from filter(len, self._encoder.batches(chunk, now, on_bad))

    def _is_replaced(self, file: BufferedReader) -> bool:
        """A writer may go on with the renamed file until it first writes to the new one."""
        try:
            current = self._path.stat()
        except FileNotFoundError:
            return False
        return current.st_size > 0 and not os.path.samestat(current, os.fstat(file.fileno()))

    def _is_rewritten(self, file: BufferedReader) -> bool:
        """Whether what was read has changed. The size alone misses a file that has grown back."""
        head = os.pread(file.fileno(), len(self._head), 0)
        tail = os.pread(file.fileno(), len(self._tail), file.tell() - len(self._tail))
        return (head, tail) != (self._head, self._tail)
