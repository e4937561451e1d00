"""How the published protocols share ε among their counters.

The budgets are those of Zhang, Tirthapura and Cormode, "Learning graphical models from a
distributed stream" (ICDE 2018). Each is cut back where it would not keep the promise.
"""

import math

import numpy as np

from bayesfleet.arrays import Bools, Floats
from bayesfleet.model import Model, Tally
from bayesfleet.protocols.settings import Settings


def shares(model: Model, settings: Settings) -> Floats:
    """Each family's relative error: a row for its cells, and a row for its parent counts."""
    layout, epsilon, families = model.layout, settings.epsilon, len(model.variables)
    if settings.budget == "baseline":
        return np.full((2, families), epsilon / (3 * families))
    if settings.budget == "uniform":
        return np.full((2, families), epsilon / (16 * math.sqrt(families)))
    # Without a Dummy Father a root has no parent configuration, and so no share.
    configurations = layout.sizes // layout.widths * (_has_parents(model) | settings.dummy_father)
    weights = np.cbrt([configurations * layout.widths, configurations])
    norms = np.linalg.norm(weights, axis=1, keepdims=True)
    errors: Floats = epsilon * weights / (16 * np.maximum(norms, 1))
    return errors


def lagging_shares(model: Model, settings: Settings) -> Floats:
    """For counters that only lag, whose errors add up along a joint probability."""
    errors = shares(model, settings)
    totals = errors.sum(axis=1, keepdims=True)
    scaled: Floats = errors * (settings.epsilon / np.maximum(totals, settings.epsilon))
    return scaled


def unbiased_shares(model: Model, settings: Settings) -> Floats:
    """For independent, unbiased counters, whose errors add in squares."""
    errors = shares(model, settings)
    risk = miss_chance(errors, settings.epsilon)
    return errors * math.sqrt(settings.delta / max(risk, settings.delta))


def miss_chance(errors: Floats, epsilon: float) -> float:
    """Chebyshev's bound on one joint probability missing ε, half above the line and half below.

    Denominators are sums of cells, so the cells' errors serve for both.
    """
    return 2 * math.expm1(math.fsum(errors[0] ** 2)) / math.expm1(-epsilon / 2) ** 2


class Counters:
    """What is tracked, and how closely: the cells, then any separate parent counts.

    Parent counters only reproduce the papers' message counts. Answers never read them, as sums of
    cells keep the same bounds and make each distribution add up to 1.

    >>> from bayesfleet.model import Variable
    >>> model = Model((Variable("a", ("0", "1")), Variable("b", ("0", "1"))), {"b": ("a",)})
    >>> settings = Settings(parent_counters=True)
    >>> counters = Counters(model, settings, shares(model, settings))
    >>> counters.of(Tally(np.array([3.0, 7, 1, 2, 3, 4])))[counters.cells :].tolist()
    [3.0, 7.0]
    """

    def __init__(self, model: Model, settings: Settings, errors: Floats) -> None:
        layout = self._layout = model.layout
        families = np.repeat(np.arange(len(layout.sizes)), layout.sizes // layout.widths)
        self._rows = np.flatnonzero(_has_parents(model)[families] & settings.parent_counters)
        self.cells = layout.size
        self.errors = np.concatenate((layout.spread(errors[0]), errors[1][families[self._rows]]))
        self.size = len(self.errors)

    def of(self, tally: Tally) -> Floats:
        if self.size == self.cells:
            return tally.counts
        sums = np.add.reduceat(tally.counts, self._layout.row_starts)
        return np.concatenate((tally.counts, sums[self._rows]))


def _has_parents(model: Model) -> Bools:
    return np.array([len(family) > 1 for family in model.layout.families])
