"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

from bayesfleet.errors import InputError
from bayesfleet.protocols.registry import PROTOCOLS
from bayesfleet.protocols.settings import BUDGETS, SAFE_FUNCTIONS, Settings

Callback = Callable[..., Any]
PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def _setting(flag: str, text: str, **details: Any) -> Callable[[Callback], Callback]:
    default = getattr(Settings, flag.removeprefix("--").replace("-", "_"))
    return click.option(flag, default=default, show_default=True, help=text, **details)


_PROTOCOL_OPTIONS = (
    _setting("--epsilon", "Joint probabilities stay within a factor e^±ε of the pooled model's."),
    _setting("--delta", "The chance that a probabilistic protocol misses ε."),
    _setting("--protocol", "How sites report.", type=click.Choice(list(PROTOCOLS))),
    _setting("--budget", "How the thesis's protocols share out ε.", type=click.Choice(BUDGETS)),
    _setting("--dummy-father", "Give root variables a share of a non-uniform ε.", is_flag=True),
    _setting("--parent-counters", "Count denominators apart, as the papers do.", is_flag=True),
    _setting("--safe-function", "What `fgm` keeps in bounds.", type=click.Choice(SAFE_FUNCTIONS)),
    _setting("--sketch-error", "A sketch's own error, which sets its width."),
)


def protocol_options(callback: Callback) -> Callback:
    """Add the protocol's options, and pass them on as one argument, `settings`."""

    @wraps(callback)
    def gather(**arguments: Any) -> Any:
        names = [field.name for field in fields(Settings) if field.name != "seed"]
        settings = Settings(**{name: arguments.pop(name) for name in names})
        return callback(settings=settings, **arguments)

    decorated: Callback = gather
    for option in reversed(_PROTOCOL_OPTIONS):
        decorated = option(decorated)
    return decorated


def source_options(callback: Callback) -> Callback:
    """Add `--at` and `--model`, of which a command needs exactly one, as `at` and `model_file`."""

    @click.option("--at", metavar="HOST:PORT", help="A coordinator.")
    @click.option("--model", "model_file", type=PATH, help="A saved model or a network file.")
    @wraps(callback)
    def check(**arguments: Any) -> Any:
        if (arguments["at"] is None) == (arguments["model_file"] is None):
            raise InputError("give either --at HOST:PORT or --model FILE")
        return callback(**arguments)

    return check
