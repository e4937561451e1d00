"""Which rows of a file are new, given the files that were counted before."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from bayesfleet.errors import InputError
from bayesfleet.files import AnyPath
from bayesfleet.model import CountedFile, Model
from bayesfleet.rows import digest
from bayesfleet.rows.batch import Batch

Mode: TypeAlias = Literal["as-new", "replace"] | None

# A file can start with a few of another's rows by chance, but not with this many.
LONG = 100


@dataclass(frozen=True)
class Resume:
    """Of a file's `rows`, the first `skip` were counted before, and hash to `digest`.

    `restart` says that the path's old record no longer describes the file. `moved_from` is the
    path under which those first rows were counted, if it is another. `whole_digest` is of all rows.
    """

    skip: int
    digest: bytes
    rows: int
    restart: bool
    whole_digest: bytes
    moved_from: str | None = None


def canonical(path: AnyPath) -> str:
    """One name for a file, from whichever folder and through whichever links it is reached."""
    return str(Path(path).resolve())


def cut_at(batches: Iterable[Batch], marks: Iterable[int]) -> Iterator[tuple[int, Batch]]:
    """Each batch after its first row's number, split so that no batch runs across a mark."""
    ahead = sorted(set(marks), reverse=True)
    done = 0
    for batch in batches:
        while ahead and ahead[-1] < done + len(batch):
            if (head := ahead.pop() - done) > 0:
                yield done, batch[:head]
                batch, done = batch[head:], done + head
        yield done, batch
        done += len(batch)


def plan(
    batches: Iterable[Batch],
    path: str,
    counted: Sequence[CountedFile],
    model: Model,
    mode: Mode = None,
) -> Resume:
    """Read the whole file once, and compare its beginnings with what was counted.

    `mode` settles only the two ambiguous cases, so that a retry with the same flag counts no row
    twice: a known path that starts differently, and a new path that repeats a counted file.
    """
    running, rows = digest.EMPTY, 0
    beginnings = {0: running}
    marks = {file.rows for file in counted}
    for start, batch in cut_at(batches, marks):
        running, rows = digest.extend(running, batch, model), start + len(batch)
        if rows in marks:
            beginnings[rows] = running
    repeated = [file for file in counted if beginnings.get(file.rows) == file.digest]

    copies = [file for file in repeated if file.rows and (file.rows == rows or file.rows >= LONG)]
    known = next((file for file in counted if file.path == path and file.rows), None)
    if known in repeated and known is not None:
        return Resume(known.rows, known.digest, rows, False, running)
    if known is not None:
        if mode is None:
            also = (
                f" (it repeats {copies[0].path}, so either would count that twice)"
                if copies
                else ""
            )
            raise InputError(
                f"{path} no longer starts with the {known.rows:,} rows counted from it before; "
                "pass --replace if it corrects them, or --as-new if all its rows are further rows"
                + also
            )
        return Resume(0, digest.EMPTY, rows, True, running)

    if not copies or mode == "as-new":
        return Resume(0, digest.EMPTY, rows, False, running)
    original = max(copies, key=lambda file: file.rows)
    if mode is None:
        relation = "has the same" if original.rows == rows else "starts with the"
        raise InputError(
            f"{path} {relation} {original.rows:,} rows that were counted from {original.path}; "
            "pass --replace if it is that file under a new name, or --as-new to count them again"
        )
    return Resume(original.rows, original.digest, rows, False, running, original.path)
