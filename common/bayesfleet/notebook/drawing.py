"""The graph as SVG, in layers with every arrow pointing down (after Sugiyama and others, 1981)."""

from html import escape
from statistics import fmean

from bayesfleet.model import Model

_BOX_WIDTH, _BOX_HEIGHT = 124, 26
_COLUMN, _ROW = 140, 70
_BOXES_ACROSS = 10
_LABEL_CHARACTERS = 16

_ARROWHEAD = (
    '<marker id="bayesfleet-arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" '
    'markerHeight="7" orient="auto"><path d="M0 0L8 4L0 8z" fill="#888"/></marker>'
)


def graph_svg(model: Model) -> str:
    centres = _centres(model)
    width = max(x for x, _ in centres.values()) + _COLUMN / 2
    height = max(y for _, y in centres.values()) + _BOX_HEIGHT
    arrows = [
        _arrow(centres[parent], centres[child])
        for *parents, child in model.layout.families
        for parent in parents
    ]
    boxes = [_box(name, *centres[variable]) for variable, name in enumerate(model.names)]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:g} {height:g}" role="img" '
        f'width="{width:g}" style="max-width:100%" font-family="sans-serif" font-size="12" '
        f'text-anchor="middle"><defs>{_ARROWHEAD}</defs>{"".join(arrows + boxes)}</svg>'
    )


def _layers(model: Model) -> list[list[int]]:
    """A variable lies below its parents, and a root just above its highest child."""
    families = model.layout.families
    depths: dict[int, int] = {}
    for variable in model.order:
        depths[variable] = 1 + max(
            (depths[parent] for parent in families[variable][:-1]), default=-1
        )
    lowered: dict[int, int] = {}
    for *parents, child in families:
        for root in (parent for parent in parents if depths[parent] == 0):
            lowered[root] = min(lowered.get(root, len(families)), depths[child] - 1)
    layers: list[list[int]] = [[] for _ in range(max(depths.values()) + 1)]
    for variable, depth in sorted((depths | lowered).items()):
        layers[depth].append(variable)
    return layers


def _centres(model: Model) -> dict[int, tuple[float, float]]:
    """Each layer is sorted by where its parents are, and wraps when it is long."""
    layers, families = _layers(model), model.layout.families
    across = min(max(map(len, layers)), _BOXES_ACROSS)
    centres: dict[int, tuple[float, float]] = {}

    def under_parents(variable: int) -> float:
        return fmean(
            [centres[parent][0] for parent in families[variable][:-1]] or [across * _COLUMN]
        )

    y = _BOX_HEIGHT
    for layer in layers:
        layer.sort(key=under_parents)
        for start in range(0, len(layer), across):
            line = layer[start : start + across]
            for place, variable in enumerate(line):
                centres[variable] = (place + (across - len(line) + 1) / 2) * _COLUMN, y
            y += _ROW
    return centres


def _arrow(parent: tuple[float, float], child: tuple[float, float]) -> str:
    (x1, y1), (x2, y2) = parent, child
    # A long arrow bows out, so that it does not seem to end at a box on its way.
    bow = _COLUMN if y2 - y1 > _ROW and abs(x2 - x1) < _COLUMN else 0
    bend = (x1 + x2) / 2 + (bow if min(x1, x2) < _COLUMN else -bow)
    return (
        f'<path d="M{x1:g} {y1 + _BOX_HEIGHT / 2:g}Q{bend:g} {(y1 + y2) / 2:g} {x2:g} '
        f'{y2 - _BOX_HEIGHT / 2:g}" fill="none" stroke="#888" marker-end="url(#bayesfleet-arrow)"/>'
    )


def _box(name: str, x: float, y: float) -> str:
    label = name if len(name) <= _LABEL_CHARACTERS else name[: _LABEL_CHARACTERS - 1] + "…"
    return (
        f'<g><title>{escape(name)}</title><rect x="{x - _BOX_WIDTH / 2:g}" '
        f'y="{y - _BOX_HEIGHT / 2:g}" width="{_BOX_WIDTH}" height="{_BOX_HEIGHT}" rx="6" '
        f'fill="#e8f0fa" stroke="#4a7fb5"/><text x="{x:g}" y="{y + 4:g}" fill="#123">'
        f"{escape(label)}</text></g>"
    )
