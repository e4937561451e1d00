import random

import numpy as np
import pytest

from bayesfleet.model import FittedModel, Forgetting, Model, Tally, Variable

HOURLY = Forgetting(3_600)
MODEL = Model((Variable("a", ("x", "y")),), forget=HOURLY)
START = 1_700_000_000.0


def row(state, time):
    landmark = HOURLY.landmark(time)
    (weight,) = HOURLY.weights(np.array([time]), landmark)
    return Tally(np.eye(2)[state] * weight, 1, weight, time, landmark)


def test_plain_tallies_add_up():
    total = Tally(np.array([1.0, 2]), 3, 3.0) + Tally.empty(2) + Tally(np.array([0.5, 0]), 1, 0.5)
    assert (total.counts.tolist(), total.rows, total.weight) == ([1.5, 2], 4, 3.5)


@pytest.mark.parametrize("seed", range(10))
def test_forgetting_follows_the_formula_in_any_order_and_across_landmarks(seed):
    chance = random.Random(seed)
    landmark = HOURLY.landmark(START) * 3_600
    rows = [(chance.randrange(2), landmark + chance.uniform(-5, 5) * 3_600) for _ in range(40)]
    total = sum((row(*each) for each in rows), Tally.empty(2))
    newest = max(time for _, time in rows)
    expected = sum(np.eye(2)[state] * 2 ** ((time - newest) / 3_600) for state, time in rows)
    assert FittedModel.from_tally(MODEL, total).counts == pytest.approx(expected, rel=1e-12)


def test_after_a_long_silence_only_the_new_row_and_the_prior_remain():
    fitted = FittedModel.from_tally(MODEL, row(0, START) + row(1, START + 1e9))
    assert fitted.probabilities == pytest.approx([1 / 3, 2 / 3])
    assert fitted.tally.rows == 2
