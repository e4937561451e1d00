"""Where a worker sets aside the records that it cannot count."""

import time
from collections.abc import Sequence
from pathlib import Path

from bayesfleet import limits
from bayesfleet.errors import InputError
from bayesfleet.rows.bad_rows import BadRow, SetAside
from bayesfleet_services.runtime import logs

_QUIET_SECONDS = 10.0


class BadRecords:
    """A full file takes the place of the one before it, so a flood cannot fill the disk."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "bad-records.jsonl"
        self._quiet_until = 0.0

    def add(self, bad_rows: Sequence[BadRow]) -> None:
        """The log says where to look, and quotes nothing of a record."""
        fields: dict[str, object] = {"file": str(self._path)}
        try:
            if self._path.exists() and self._path.stat().st_size > limits.BAD_RECORD_BYTES:
                self._path.replace(self._path.with_suffix(".old.jsonl"))
            with SetAside(self._path, append=True) as set_aside:
                for bad in bad_rows:
                    set_aside(bad)
        except (OSError, InputError) as error:
            fields["not_written"] = str(error)
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _QUIET_SECONDS
            first = bad_rows[0]
            logs.warning("records set aside", site=first.source, offset=first.position, **fields)
