import math

import numpy as np
import pytest

from bayesfleet.formats import load_model
from bayesfleet.model import Model, Variable
from bayesfleet.model.definition import naive_bayes
from bayesfleet.protocols import budgets
from bayesfleet.protocols.settings import BUDGETS, Settings
from tests.support import SHARED, needs_shared


def classifier(widths):
    variables = [Variable(f"v{i}", tuple(map(str, range(n)))) for i, n in enumerate(widths)]
    return Model(tuple(variables), naive_bayes([one.name for one in variables], "v0"))


@pytest.mark.parametrize("budget", ["uniform", "non-uniform"])
def test_squares_add_up_to_the_published_total(budget):
    errors = budgets.shares(classifier([3, 2, 5, 16]), Settings(budget=budget))
    assert (errors**2).sum(axis=1) == pytest.approx([0.1**2 / 256] * 2)
    assert budgets.miss_chance(errors, 0.1) == pytest.approx(0.033, abs=5e-4)


def test_naive_bayes_features_get_shares_by_the_cube_root_of_their_states():
    cells, parents = budgets.shares(classifier([3, 2, 16]), Settings(budget="non-uniform"))
    assert cells[2] / cells[1] == pytest.approx(2)
    assert parents[1] == parents[2]


def test_only_a_dummy_father_gives_roots_a_share():
    model = classifier([3, 2, 16])
    orphaned = budgets.shares(model, Settings(budget="non-uniform"))[0]
    fathered = budgets.shares(model, Settings(budget="non-uniform", dummy_father=True))[0]
    assert orphaned[0] == 0 < fathered[0]
    assert (fathered[1:] < orphaned[1:]).all()
    assert not budgets.shares(classifier([2]), Settings(budget="non-uniform")).any()


@pytest.mark.parametrize("budget", BUDGETS)
@pytest.mark.parametrize("variables", [1, 4, 256, 900])
@pytest.mark.parametrize(("epsilon", "delta"), [(0.1, 0.1), (0.02, 0.001), (10, 0.5)])
def test_budgets_are_cut_back_just_as_far_as_the_promise_needs(budget, variables, epsilon, delta):
    model = classifier([2] * variables)
    settings = Settings(epsilon=epsilon, delta=delta, budget=budget, dummy_father=True)
    published = budgets.shares(model, settings)
    lagging = budgets.lagging_shares(model, settings)
    assert lagging.sum(axis=1) == pytest.approx(np.minimum(published.sum(axis=1), epsilon))
    unbiased = budgets.unbiased_shares(model, settings)
    assert budgets.miss_chance(unbiased, epsilon) <= delta * (1 + 1e-12)
    assert np.array_equal(unbiased, published) == (budgets.miss_chance(published, epsilon) <= delta)


def test_baseline_is_looser_than_uniform_up_to_28_variables():
    def ratio(variables):
        model = classifier([2] * variables)
        baseline, uniform = (budgets.shares(model, Settings(budget=name)) for name in BUDGETS[:2])
        return math.log(baseline[0, 0] / uniform[0, 0])

    assert ratio(28) > 0 > ratio(29)


@needs_shared
@pytest.mark.parametrize(("name", "size"), [("alarm", 983), ("hepar2", 2816), ("link", 26609)])
def test_parent_counters_match_the_thesis(name, size):
    model = load_model(SHARED / "networks" / f"{name}.bif.gz")
    settings = Settings(parent_counters=True)
    assert budgets.Counters(model, settings, budgets.shares(model, settings)).size == size
