"""Results go to standard output; messages and progress go to standard error."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console


def print_json(result: Mapping[str, object]) -> None:
    click.echo(json.dumps(result, allow_nan=False))


def say(message: str) -> None:
    click.echo(message, err=True)


def terminal(*, stderr: bool = False) -> "Console":
    """A console on which users' text stays text: no markup, no emoji codes."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def progress(
    doing: str, total: int | None = None, unit: str = "rows"
) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each further amount done. Shown only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return

    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.completed:,.0f} " + unit),
        TimeElapsedColumn(),
        console=terminal(stderr=True),
        transient=True,
    ) as bar:
        task = bar.add_task(doing, total=total)
        yield lambda amount: bar.advance(task, amount)


def format_bytes(size: float) -> str:
    from rich.filesize import decimal

    return decimal(round(size))
