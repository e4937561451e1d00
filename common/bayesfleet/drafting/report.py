"""What `check` found, for people and for programs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bayesfleet.drafting.check import FileCheck
from bayesfleet.model import Model
from bayesfleet.model.matching import listing


def file_lines(check: FileCheck) -> Iterator[str]:
    if check.fits:
        yield f"{check.file}: fits, {_rows(check.rows)}"
        return
    bad = f", {check.bad_rows:,} bad of {_rows(check.rows)}" if check.bad_rows else ""
    yield f"{check.file}: does not fit{bad}"
    if check.error:
        yield f"  {check.error}"
    for misfits in check.columns.values():
        for misfit in misfits.values.values():
            place = str(misfit.first).removeprefix(f"{misfit.first.source}, ")
            yield f"  {_rows(misfit.rows)}, first at {place}"
        if rest := misfits.rows - sum(misfit.rows for misfit in misfits.values.values()):
            yield f"  and {_rows(rest)} more like these"


def notes(checks: Sequence[FileCheck], model: Model) -> Iterator[str]:
    """What is allowed, but may not be meant."""
    checks = [check for check in checks if check.error is None]
    if not (rows := sum(check.rows for check in checks)):
        return
    for index, variable in enumerate(model.variables):
        missing, *counts = np.sum([check.counts[index] for check in checks], axis=0).tolist()
        found = [f"is missing in {_rows(missing)} ({missing / rows:.1%})"] if missing else []
        if variable.has_other and (others := counts.pop()):
            found.append(f"counts as {variable.states[-1]!r} in {_rows(others)}")
        unseen = [state for state, count in zip(variable.states, counts, strict=False) if not count]
        if unseen and missing < rows:
            found.append(f"is never {listing(unseen)}")
        if found:
            yield f"{variable.name!r} {', and '.join(found)}"


def to_json(checks: Sequence[FileCheck], model: Model) -> dict[str, Any]:
    return {
        "fits": all(check.fits for check in checks),
        "rows": sum(check.rows for check in checks),
        "bad_rows": sum(check.bad_rows for check in checks),
        "files": [_file_json(check) for check in checks],
        "notes": list(notes(checks, model)),
    }


def _file_json(check: FileCheck) -> dict[str, Any]:
    return {
        "file": str(check.file),
        "rows": check.rows,
        "bad_rows": check.bad_rows,
        "error": check.error,
        "misfits": [
            {
                "column": column,
                "rows": misfits.rows,
                "values": [
                    {
                        "value": misfit.first.value,
                        "rows": misfit.rows,
                        "first": misfit.first.position,
                        "reason": misfit.first.reason,
                    }
                    for misfit in misfits.values.values()
                ],
            }
            for column, misfits in check.columns.items()
        ],
    }


def _rows(count: int) -> str:
    return f"{count:,} {'row' if count == 1 else 'rows'}"
