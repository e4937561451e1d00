"""Bytes against measured error, as a picture. It needs matplotlib."""

import math
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from bayesfleet.errors import InputError
from bayesfleet.files import replacing
from bayesfleet.simulation.outcome import Outcome

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = ("png", "svg", "pdf")
_MARKERS = "osD^vP<>Xph*"
_COLOURS, _COLUMNS = 10, 2
_NEGLIGIBLE = 1e-6


def check_plottable(path: Path) -> None:
    """Raise now, before any long work, what `plot` would."""
    if path.suffix[1:].lower() not in _FORMATS:
        raise InputError(f"cannot write {path}: the name must end in .png, .svg or .pdf")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write {path}: it must be a file in a folder that exists")
    if find_spec("matplotlib") is None:
        raise InputError("a plot needs matplotlib: pip install 'bayesfleet[plot]'")


def plot(panels: Mapping[str, Sequence[Outcome]], path: Path) -> None:
    """A panel per title. Outcomes whose labels share a first word are joined by a line."""
    check_plottable(path)
    from matplotlib.figure import Figure

    columns = min(len(panels), _COLUMNS)
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(5.5 * columns + 1.8, 4.4 * rows), layout="constrained")
    names = list(dict.fromkeys(_series(one) for panel in panels.values() for one in panel))
    lines = {}
    for number, (title, outcomes) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, number)
        _draw(axes, outcomes, names)
        axes.set_title(title, parse_math=False, fontsize=10)
        lines.update({str(line.get_label()): line for line in axes.lines})
    figure.legend(lines.values(), lines.keys(), loc="outside right upper", frameon=False)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=110)


def _series(outcome: Outcome) -> str:
    return outcome.protocol.split()[0]


def _draw(axes: "Axes", outcomes: Sequence[Outcome], names: Sequence[str]) -> None:
    for number, name in enumerate(names):
        if not (points := [outcome for outcome in outcomes if _series(outcome) == name]):
            continue
        unbounded = any(point.running_error == math.inf for point in points)
        axes.plot(
            [point.bytes for point in points],
            [point.running_error for point in points],
            marker=_MARKERS[number % len(_MARKERS)],
            color=f"C{number}" if number < _COLOURS else "black",
            markerfacecolor="none",
            markeredgewidth=1.5,
            linewidth=1,
            label=f"{name} (infinite error)" if unbounded else name,
        )
    axes.set_xscale("log")
    axes.set_yscale("symlog", linthresh=_NEGLIGIBLE, linscale=0.6)
    axes.set_ylim(-_NEGLIGIBLE / 2, max(2 * axes.get_ylim()[1], 10 * _NEGLIGIBLE))
    axes.set_xlabel("bytes, both ways")
    axes.set_ylabel("mean |ln ratio| to the exact model, second half")
    axes.grid(alpha=0.25)
