"""Read a text file while it grows, and across its rotations."""

import os
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

from bayesfleet import limits
from bayesfleet.errors import InputError
from bayesfleet.files import AnyPath
from bayesfleet.model import Model
from bayesfleet.rows.bad_rows import OnBad
from bayesfleet.rows.batch import Batch
from bayesfleet.rows.encoder import Encoder
from bayesfleet.rows.resume import LONG
from bayesfleet.rows.sources import is_packed, open_file
from bayesfleet.rows.text import TextReader

_WITNESS_BYTES = 256
_REWRITE_SECONDS = 60


class Follower:
    """Each `poll` yields the rows whose lines have ended since the last. It never waits.

    After a poll, `rotated` says that the file was renamed or truncated: all of the old one has
    been yielded, and the next poll starts on the new one. A file that is saved again with more
    rows, in place or by renaming a copy onto it, is not a new one.
    """

    def __init__(self, path: AnyPath, model: Model) -> None:
        self._path = Path(path)
        self._encoder = Encoder(model)
        self._file: BufferedReader | None = None
        self._head = self._tail = b""
        self._undecided_since: float | None = None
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
            self._undecided_since = None
            if (wanted := LONG - self._head.count(b"\n")) > 0 and len(self._head) < limits.MIB:
                self._head += b"".join(block.splitlines(keepends=True)[:wanted])
            self._tail = (self._tail + block[-_WITNESS_BYTES:])[-_WITNESS_BYTES:]
            yield from self._feed(block, now, on_bad)
            is_rewritten = self._is_rewritten(self._file)
        if (is_replaced or is_rewritten) and self._may_be_saved_again(self._file, now):
            return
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

    def _may_be_saved_again(self, old: BufferedReader, now: float) -> bool:
        """Go on in a file that repeats all that was read, and wait for one that yet may."""
        is_long = self._head.count(b"\n") >= LONG or len(self._head) >= limits.MIB
        # A short log and the next may be alike by chance. A copy leaves no old file behind.
        if not self._path.exists() or (not is_long and os.fstat(old.fileno()).st_nlink):
            return False
        new = open_file(str(self._path))
        start, size = new.read(len(self._head)), os.fstat(new.fileno()).st_size
        new.seek(old.tell())
        if not self._is_rewritten(new):
            old.close()
            self._file, self._undecided_since = new, None
            return True
        new.close()
        if not (is_long and self._head.startswith(start)):
            return False
        if start != self._head:
            return True
        self._undecided_since = self._undecided_since or now
        if size < old.tell() and now - self._undecided_since < _REWRITE_SECONDS:
            return True
        raise InputError(
            f"{self._path} was saved again with the same first rows and other later ones; send it "
            "with --replace if it corrects them, or --as-new if all its rows are further rows"
        )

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
