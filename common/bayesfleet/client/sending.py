"""Turning a file, a table or a stream into the batches that a worker has not counted yet."""

import pickle
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO

from bayesfleet import limits
from bayesfleet.files import AnyPath
from bayesfleet.fleet.batches import batch_message, most_rows
from bayesfleet.model import CountedFile, Model
from bayesfleet.rows import BadRow, Batch, Encoder, Source, digest, read_batches, read_live, resume
from bayesfleet.rows.bad_rows import OnBad
from bayesfleet.rows.follow import Follower
from bayesfleet.rows.reading import rebatch
from bayesfleet.v1.ingest_pb2 import RESTART_AS_NEW, RESTART_REPLACE, EncodedBatch, FileStep

_POLL_SECONDS = 0.1
_SPOOLED_IN_MEMORY = 64 * limits.MIB


@dataclass(frozen=True)
class Destination:
    """What a worker says of itself."""

    site: str
    model: Model
    model_digest: bytes
    files: tuple[CountedFile, ...]


class Packer:
    """Makes one source's messages. Its methods block, and stop early once `stop` is set."""

    def __init__(self, destination: Destination, batch_rows: int, on_bad: OnBad | None) -> None:
        self._destination, self._model = destination, destination.model
        self._batch_rows = min(batch_rows, most_rows(self._model))
        self._set_aside = on_bad
        self._on_bad = self._note_bad if on_bad else None
        self._step: FileStep | None = None
        self._unreported_bad = 0
        self.skipped = self.bad_rows = 0
        self.stop = threading.Event()

    def whole(self, source: Source, name: str | None, mode: resume.Mode) -> Iterator[EncodedBatch]:
        """Nothing comes out until all of the source has been read and found good."""
        batches = read_batches(source, self._model, now=time.time(), on_bad=self._on_bad)
        return self._new_part(batches, name, mode)

    def followed(self, path: AnyPath, name: str, mode: resume.Mode) -> Iterator[EncodedBatch]:
        with closing(Follower(path, self._model)) as follower:
            yield from self._new_part(follower.poll(time.time(), self._on_bad), name, mode)
            while not self.stop.wait(_POLL_SECONDS):
                if follower.rotated and self._step is not None:
                    self._step.restart = self._step.restart or RESTART_AS_NEW
                yield from self._pack(follower.poll(time.time(), self._on_bad))

    def piped(self) -> Iterator[EncodedBatch]:
        for batch in read_live(self._model, clock=time.time, on_bad=self._on_bad):
            yield from self._pack([batch])

    def tables(self, tables: Iterable[object]) -> Iterator[EncodedBatch]:
        encoder = Encoder(self._model)
        for table in tables:
            if not isinstance(table, Batch):
                table = encoder.encode(table, time.time(), self._on_bad)
            yield from self._pack([table])

    def _new_part(
        self, batches: Iterable[Batch], name: str | None, mode: resume.Mode
    ) -> Iterator[EncodedBatch]:
        """Parse once: the rows wait, encoded, in a temporary file while the plan is made."""
        with SpooledTemporaryFile(_SPOOLED_IN_MEMORY) as spool:
            spooled = self._spooling(batches, spool)
            if name is None:
                for _ in spooled:
                    pass
            else:
                self._plan(spooled, name, mode)
            if self.stop.is_set():
                return
            marked = resume.cut_at(_unspool(spool), [self.skipped])
            yield from self._pack(batch for start, batch in marked if start >= self.skipped)
        if self._step is not None and (self._step.restart or self._step.moved_from):
            yield self._message(None)  # No rows, but the record must change.

    def _plan(self, batches: Iterable[Batch], name: str, mode: resume.Mode) -> None:
        files = self._destination.files
        plan = resume.plan(batches, name, files, self._model, mode)
        self.skipped = plan.skip
        self._step = FileStep(path=name, before=plan.digest, moved_from=plan.moved_from or "")
        if plan.restart:
            self._step.before = next(file.digest for file in files if file.path == name)
            self._step.restart = RESTART_REPLACE if mode == "replace" else RESTART_AS_NEW

    def _spooling(self, batches: Iterable[Batch], spool: IO[bytes]) -> Iterator[Batch]:
        for batch in batches:
            if self.stop.is_set():
                return
            pickle.dump(batch, spool, pickle.HIGHEST_PROTOCOL)
            yield batch

    def _pack(self, batches: Iterable[Batch]) -> Iterator[EncodedBatch]:
        for batch in rebatch(batches, self._batch_rows):
            yield self._message(batch)
        if self._unreported_bad:
            yield self._message(None)

    def _message(self, batch: Batch | None) -> EncodedBatch:
        message = EncodedBatch() if batch is None else batch_message(batch, self._model)
        message.site, message.model_digest = self._destination.site, self._destination.model_digest
        message.bad_rows, self._unreported_bad = self._unreported_bad, 0
        if (step := self._step) is not None:
            step.after = digest.EMPTY if step.restart else step.before
            if batch is not None:
                step.after = digest.extend(step.after, batch, self._model)
            message.file.CopyFrom(step)
            self._step = FileStep(path=step.path, before=step.after)
        return message

    def _note_bad(self, bad: BadRow) -> None:
        assert self._set_aside is not None
        self._set_aside(bad)
        self.bad_rows += 1
        self._unreported_bad += 1


def _unspool(spool: IO[bytes]) -> Iterator[Batch]:
    end = spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)
