"""Rows that cannot be counted: where they are, why, and a file to set them aside in."""

import csv
import json
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self, TypeAlias

from bayesfleet.errors import InputError
from bayesfleet.files import AnyPath, replacing
from bayesfleet.rows.formulas import inert_cell

_FIELDS = ("source", "position", "column", "value", "reason", "record")
_REASON_CHARACTERS = 600


@dataclass(frozen=True)
class BadRow:
    """`position` counts from 1, in physical lines of a text file or else in `unit`s.

    >>> print(BadRow("a.csv", 7, "age", "old", "'old' is not a number", "old,yes"))
    a.csv, line 7, column 'age': 'old' is not a number
    """

    source: str
    position: int
    column: str | None
    value: str | None
    reason: str
    record: str
    unit: str = "line"

    def __str__(self) -> str:
        column = "" if self.column is None else f", column {self.column!r}"
        reason, half = self.reason, _REASON_CHARACTERS // 2
        if len(reason) > _REASON_CHARACTERS:
            reason = f"{reason[:half]} ... {reason[-half:]}"
        return f"{self.source}, {self.unit} {self.position}{column}: {reason}"


OnBad: TypeAlias = Callable[[BadRow], None]


def refuse(bad: BadRow) -> None:
    raise InputError(str(bad))


class SetAside:
    """Writes each bad row that it is called with: as CSV to a `.csv` path, else as JSON Lines.

    The file appears when the block ends well. With `append`, for streams, rows are added at once.
    """

    def __init__(self, path: AnyPath, *, append: bool = False) -> None:
        self.path = Path(path)
        self.count = 0
        self._append = append
        self._as_csv = self.path.suffix.lower() == ".csv"

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            path = self.path if self._append else stack.enter_context(replacing(self.path))
            try:
                self._file = stack.enter_context(
                    path.open("a", encoding="utf-8", errors="backslashreplace", newline="")
                )
            except OSError as error:
                raise InputError(f"cannot write {self.path}: {error.strerror}") from None
            if self._as_csv and not path.stat().st_size:
                csv.writer(self._file).writerow(_FIELDS)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: object) -> None:
        self._stack.__exit__(*failure)  # type: ignore[arg-type]

    def __call__(self, bad: BadRow) -> None:
        if self._as_csv:
            csv.writer(self._file).writerow(inert_cell(getattr(bad, name)) for name in _FIELDS)
        else:
            print(json.dumps(asdict(bad), ensure_ascii=False), file=self._file)
        if self._append:
            self._file.flush()
        self.count += 1
