"""`bayesfleet query`"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bayesfleet.errors import InputError
from bayesfleet_services.cli.guards import printable
from bayesfleet_services.cli.options import json_option, source_options
from bayesfleet_services.cli.output import print_json, say, terminal

if TYPE_CHECKING:
    from bayesfleet.inference import Answer

_BAR_WIDTH = 30


@click.command("query")
@click.argument("target", required=False)
@click.option("--given", "facts", multiple=True, metavar="VAR=STATE", help="Evidence. Repeatable.")
@source_options
@click.option("--exact", is_flag=True, help="With --at: fetch every site's exact counts first.")
@json_option
def command(
    target: str | None,
    facts: Sequence[str],
    at: str | None,
    model_file: Path,
    exact: bool,
    as_json: bool,
) -> None:
    """Show a posterior, or the probability of what is given.

    With TARGET, the probability of each of its states, given the evidence. Evidence on a binned
    variable is a number or a bin's name.
    """
    given = _split(facts)
    if target is None and not given:
        raise InputError("there is no question: name a TARGET, or use --given VAR=STATE")
    if at is not None:
        from bayesfleet.client import Client

        with Client(at) as client:
            answer = client.query(target, given, exact=exact)
    else:
        from bayesfleet.network import load

        answer = load(model_file).query(target, given)
    if as_json:
        print_json(answer.to_json())
    else:
        _show(answer)
    for warning in answer.warnings:
        say(f"warning: {warning}")


def _split(facts: Sequence[str]) -> dict[str, str]:
    given: dict[str, str] = {}
    for fact in facts:
        name, equals, value = fact.partition("=")
        if not equals:
            raise InputError(f"--given {fact!r} needs a state: write it as VAR=STATE")
        if given.setdefault(name, value) != value:
            raise InputError(f"{name!r} is given twice, as {given[name]!r} and as {value!r}")
    return given


def _show(answer: "Answer") -> None:
    from rich.progress_bar import ProgressBar
    from rich.table import Column, Table

    console = terminal()
    console.print(printable(answer.headline), style="bold", soft_wrap=True)
    if answer.distribution:
        number = Column("probability", justify="right", no_wrap=True)
        bounds = Column("bounds", no_wrap=True)
        table = Table(
            Column("state", overflow="fold"), number, bounds, "", box=None, pad_edge=False
        )
        for state, share in answer.distribution.items():
            bar = ProgressBar(1, share, _BAR_WIDTH, complete_style="cyan", finished_style="cyan")
            table.add_row(printable(state), f"{share:#.4g}", answer.spread(state), bar)
        console.print(table)
    for sentence in answer.explanation:
        console.print(sentence, style="dim", soft_wrap=True)
