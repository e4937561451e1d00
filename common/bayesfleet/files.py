"""Output files that appear whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from bayesfleet.errors import InputError

AnyPath: TypeAlias = str | PathLike[str]


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """Yield a scratch path with the same suffixes, and move it onto `path` on success."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"cannot write {target}: it is a folder")
    scratch = target.with_name(f".{secrets.token_hex(4)}-{target.name}")
    try:
        scratch.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}") from None
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
