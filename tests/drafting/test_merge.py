import pytest

from bayesfleet import InputError
from bayesfleet.drafting.merge import merge
from bayesfleet.formats import load_model
from tests.formats.support import MODEL_FILE, written


@pytest.fixture
def merged(tmp_path):
    def run(*texts):
        result = merge([written(tmp_path, f"{n}.yaml", text) for n, text in enumerate(texts)])
        result.save(tmp_path / "merged.yaml")
        assert load_model(tmp_path / "merged.yaml") == result.model
        return result

    return run


def one(variable, name="x", rest=""):
    return f"variables:\n  {name}: {{{variable}}}\n  y: {{states: [a]}}\n{rest}"


@pytest.mark.parametrize(
    ("first", "second", "states"),
    [
        ("states: [b, d]", "states: [a, B]", ("a", "b", "d")),
        ("states: [low, mid, high]", "states: [high, top]", ("low", "mid", "high", "top")),
        ("states: [AA, Aa]", "states: [aa]", ("AA", "Aa", "aa")),
        ("states: [a], other: rest", "states: [b]", ("a", "b", "rest")),
    ],
)
def test_states(merged, first, second, states):
    assert merged(one(first), one(second, "X")).model.variables[0].states == states


@pytest.mark.parametrize(
    ("second", "cuts"),
    [("cuts: [1, 2, 3]", (1, 2, 3)), ("cuts: [7, 8, 9]", (2, 7, 8)), ("states: [5]", (1, 2, 3))],
)
def test_cuts(merged, second, cuts):
    assert merged(one("cuts: [1, 2, 3]"), one(second)).model.variables[0].cuts == cuts


def test_what_cannot_be_joined_is_left_out_and_named(merged):
    assert "holds words" in merged(one("cuts: [1]"), one("states: [a]")).left_out["x"]
    assert set(merged(one("cuts: [1]"), one("cuts: [1]", "z")).left_out) == {"x", "z"}
    with pytest.raises(InputError, match="the graph needs 'x'"):
        merged(one("cuts: [1]", rest="class: x"), one("cuts: [1]", "z"))


def test_settings_carry_over_and_must_agree(merged, tmp_path):
    assert merged(MODEL_FILE, MODEL_FILE).model == load_model(tmp_path / "0.yaml")
    with pytest.raises(InputError, match=r"0\.yaml and .*1\.yaml differ in `forget`"):
        merged(MODEL_FILE, MODEL_FILE.replace("30d", "2h"))
