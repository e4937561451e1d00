import json
import math
from dataclasses import replace

import numpy as np
import pytest

from bayesfleet import Network
from bayesfleet.inference.trust import posterior_bounds
from bayesfleet.model import Accuracy, FittedModel, Model, StaleSite, Tally
from tests.inference.networks import in_words, random_network, random_question, variables


def misses(claimed_share):
    """How many exact answers fall outside the bounds, if tables admit this share of their error."""
    missed = 0
    for seed in range(150):
        exact, random = random_network(seed, size=1 + seed % 6), np.random.default_rng(seed)
        layout = exact.model.layout
        noise = random.choice([-1, 1], layout.size) * random.choice([0.001, 0.1, 3])
        cells = layout.normalise(exact.probabilities * np.exp(noise))
        errors = layout.family_maxima(np.abs(np.log(cells / exact.probabilities)))
        rough = Network(FittedModel(exact.model, cells, accuracy=Accuracy(errors * claimed_share)))
        for _ in range(5):
            question = in_words(*random_question(exact, random))
            truth, answer = Network(exact).query(*question), rough.query(*question)
            pairs = [(truth.distribution[state], pair) for state, pair in answer.bounds.items()]
            for value, (low, high) in [*pairs, (truth.probability, answer.probability_bounds)]:
                assert 0 <= low <= high <= 1
                missed += not low * (1 - 1e-12) <= value <= high * (1 + 1e-12)
    return missed


def test_bounds_contain_the_exact_answer():
    assert misses(1.0) == 0


def test_bounds_that_understate_the_error_are_caught():
    assert misses(0.4) > 0


@pytest.fixture
def chain():
    """a -> b -> c, from 1,000 rows of which 4 have a=s1."""
    model = Model(variables("abc"), {"b": ("a",), "c": ("b",)})
    counts = np.array([996, 4, 500, 496, 1, 3, 400, 101, 99, 400.0])
    return FittedModel.from_tally(model, Tally(counts, 1000, 1000.0))


def test_only_the_question_and_its_ancestors_widen_the_bounds(chain):
    accuracy = Accuracy(np.array([0.01, 0.02, math.inf]), 0.005, 0.9, "it may miss")
    network = Network(replace(chain, accuracy=accuracy))
    answer = network.query("b", {"a": "s0"})
    share, high = answer.distribution["s0"], answer.bounds["s0"][1]
    assert high / (1 - high) == pytest.approx(share / (1 - share) * math.exp(2 * 0.035))
    assert answer.probability_bounds[0] == pytest.approx(answer.probability * math.exp(-0.015))
    assert (answer.confidence, answer.warnings) == (0.9, ("it may miss",))

    unbounded = network.query("a", {"c": "s0"})
    assert unbounded.bounds["s0"] == unbounded.probability_bounds == (0, 1)
    json.dumps(unbounded.to_json(), allow_nan=False)


def test_a_share_that_rounds_to_one_keeps_its_lower_bound():
    assert posterior_bounds([1.0, 1e-20], math.log(1e10))[0][0] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("target", "given", "support"),
    [
        ("a", {}, 1000),
        ("b", {"a": "s1"}, 4),
        ("c", {"a": "s1"}, 4),
        ("c", {"a": "s1", "b": "s0"}, 501),
        ("a", {"b": "s1"}, 499),
        (None, {"a": "s1", "b": "s0"}, 1),
    ],
)
def test_support_is_that_of_the_thinnest_table_that_matters(chain, target, given, support):
    answer = Network(chain).query(target, given)
    assert (answer.rows, answer.support) == (1000, support)
    assert [f"only {support} row" in warning for warning in answer.warnings] == [True] * (
        support < 30
    )


def test_a_stale_site_is_named_with_its_time(chain):
    answer = Network(replace(chain, stale_sites=(StaleSite("north", 86_400),))).query("a")
    assert answer.to_json()["stale_sites"] == ["north"]
    assert "'north' has been out of touch since 1970-01-02 00:00:00 UTC" in answer.warnings[0]
