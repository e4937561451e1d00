"""How good predictions were, where the truth is known."""

import math
from collections import Counter

import numpy as np

from bayesfleet.arrays import Codes
from bayesfleet.inference.prediction import Prediction
from bayesfleet.model import MISSING


class Scorecard:
    """Accuracy, log loss and a confusion matrix, added up over batches.

    A row counts if it has a true label and a prediction.

    >>> card = Scorecard(("no", "yes"))
    >>> card.add(Prediction(card.states, np.log([[0.8, 0.6], [0.2, 0.4]])), np.array([0, 1]))
    >>> card.accuracy, card.confusion
    (0.5, {'no': {'no': 1}, 'yes': {'no': 1}})
    """

    def __init__(self, states: tuple[str, ...]) -> None:
        self.states = states
        self.rows = 0
        self._loss = 0.0
        self._pairs: Counter[int] = Counter()

    def add(self, prediction: Prediction, labels: Codes) -> None:
        rows = np.flatnonzero((labels != MISSING) & prediction.possible)
        if not len(rows):
            return
        truth = labels[rows].astype(np.int64)
        self.rows += len(rows)
        self._loss -= float(prediction.log_probabilities[rows, truth].sum())
        pairs, times = np.unique(
            truth * len(self.states) + prediction.best[rows], return_counts=True
        )
        self._pairs.update(dict(zip(pairs.tolist(), times.tolist(), strict=True)))

    @property
    def confusion(self) -> dict[str, dict[str, int]]:
        """Rows by true state, then by predicted state. Pairs that never occur are left out."""
        table: dict[str, dict[str, int]] = {}
        for pair, rows in sorted(self._pairs.items()):
            true, predicted = divmod(pair, len(self.states))
            table.setdefault(self.states[true], {})[self.states[predicted]] = rows
        return table

    @property
    def accuracy(self) -> float:
        return sum(line.get(true, 0) for true, line in self.confusion.items()) / self.rows

    @property
    def log_loss(self) -> float:
        """The mean of -ln P(true state). It is infinite if a true state was ruled out."""
        return self._loss / self.rows

    def to_json(self) -> dict[str, object]:
        return {
            "labelled_rows": self.rows,
            "accuracy": self.accuracy,
            "log_loss": self.log_loss if math.isfinite(self.log_loss) else None,
            "confusion": self.confusion,
        }
