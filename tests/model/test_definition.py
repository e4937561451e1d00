from dataclasses import replace

import numpy as np
import pytest

from bayesfleet import InputError
from bayesfleet.model import BDeu, Dirichlet, Expert, Model, Variable

A, B, C = Variable("a", ("x", "y")), Variable("b", ("x", "y", "z")), Variable("c", ("x", "y"))
MODEL = Model((C, A, B), {"c": ("b", "a")})


def test_the_last_parent_varies_fastest_after_the_child():
    layout = MODEL.layout
    assert layout.offsets.tolist() == [0, 12, 14, 17]
    assert layout.shape(0) == (3, 2, 2)
    assert layout.table(np.arange(17), 0)[2 * 2 + 1].tolist() == [10, 11]


def test_parents_come_first():
    assert MODEL.order[-1] == 0


def test_equal_graphs_compare_equal():
    assert Model((A, B), {"a": ()}) == Model((A, B))


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"variables": ()}, "needs from 1"),
        ({"variables": (A, B, C, A)}, "more than once"),
        ({"parents": {"a": ("a",)}}, "cycle: a -> a"),
        ({"parents": {"a": ("d",)}}, "undeclared parent 'd'"),
        ({"parents": {"d": ("a",)}}, "not declared"),
        ({"parents": {"a": ("b", "b")}}, "parent more than once"),
        ({"class_name": "d"}, "class 'd'"),
    ],
)
def test_broken_models(changes, says):
    with pytest.raises(InputError, match=says):
        replace(MODEL, **changes)


def test_a_table_past_64_bits_is_refused_by_name():
    names = [f"v{number}" for number in range(70)]
    with pytest.raises(InputError, match="table of 'v0'"):
        Model(tuple(Variable(name, ("x", "y")) for name in names), {"v0": tuple(names[1:])})


@pytest.mark.parametrize(("states", "code_type"), [(127, np.int8), (128, np.int16)])
def test_code_type(states, code_type):
    assert Model((Variable("v", tuple(map(str, range(states)))),)).code_type == code_type


@pytest.mark.parametrize(
    ("prior", "seen_row", "unseen_row"),
    [
        (Dirichlet(), [4 / 6, 2 / 6], [0.5, 0.5]),
        (Dirichlet(0), [0.75, 0.25], [0.5, 0.5]),
        (BDeu(24), [5 / 8, 3 / 8], [0.5, 0.5]),
        (Expert(10, {("b", "a", "c"): (0.2, 0.8) * 6}), [5 / 14, 9 / 14], [0.2, 0.8]),
        (Expert(10, {("a", "c"): (0.2, 0.8) * 2}), [8 / 14, 6 / 14], [0.5, 0.5]),
    ],
)
def test_priors(prior, seen_row, unseen_row):
    counts = np.zeros(17)
    counts[:2] = 3, 1
    probabilities = replace(MODEL, prior=prior).probabilities(counts)
    assert probabilities[:4] == pytest.approx(seen_row + unseen_row)


@pytest.mark.parametrize("strength", [-1, np.nan, np.inf])
def test_impossible_priors(strength):
    for make in Dirichlet, BDeu, lambda rows: Expert(rows, {}):
        with pytest.raises(InputError, match="must be from 0"):
            make(strength)
