import gzip
import re

import numpy as np
import pytest

from bayesfleet import examples, limits
from bayesfleet.formats import load_model, write_network
from bayesfleet.model import DEFAULT_MISSING, BDeu, Dirichlet, Forgetting, Model, Variable
from tests.formats.support import MODEL_FILE, random_network, refusal, table, written
from tests.support import ROOT

TWO = "variables:\n  a: {states: [x, y]}\n  b: {states: [x, y]}\n"


@pytest.fixture
def load(tmp_path):
    return lambda content: load_model(written(tmp_path, "model.yaml", content))


def test_every_key(load):
    assert load(MODEL_FILE) == Model(
        (
            Variable("carrier", ("AA", "DL", "UA", "rest"), has_other=True),
            Variable.binned("delay", [0, 15, 60]),
            Variable.binned("distance", [1000, 2000, 3000, 4000]),
            Variable("late", ("no", "yes")),
        ),
        {"late": ("carrier", "delay")},
        "late",
        BDeu(10),
        ("", "NA"),
        "n",
        Forgetting(30 * 86_400, "when"),
    )


def test_blank_keys_are_the_defaults(load):
    model = load(TWO + "parents:\nprior:\nweight: null\nmissing: ~\n")
    assert (model.prior, model.missing, model.weight_column) == (
        Dirichlet(1),
        DEFAULT_MISSING,
        None,
    )


def test_a_class_without_parents_is_naive_bayes(load):
    assert load(TWO + "class: b").parents == {"a": ("b",), "b": ()}


def test_names_and_states_stay_text(load):
    model = load("variables:\n  010: {states: [no, 010, 1e3, null, ~, 1:30, 2024-01-01, 1.50]}")
    assert model.names == ("010",)
    assert " ".join(model.variables[0].states) == "no 010 1e3 null ~ 1:30 2024-01-01 1.50"


def test_bin_edges_are_decimal(load):
    (share,) = load("variables:\n  share: {bins: 10, range: [0, 1]}").variables
    assert [share.encode(f"0.{tenth}") for tenth in range(10)] == list(range(10))
    (shifted,) = load("variables:\n  x: {bins: 3, range: [0.1, 0.4]}").variables
    assert shifted.cuts == (0.2, 0.3)


def test_anchors_and_merge_keys(load):
    model = load("variables:\n  a: &two {states: [x, y]}\n  b: *two\n  c: {<<: *two, other: z}")
    assert [each.states for each in model.variables] == [("x", "y"), ("x", "y"), ("x", "y", "z")]


def test_markers_as_the_manual_lists_them(load):
    assert load(TWO + 'missing: ["", NA, N/A, NaN, null, ?]').missing == DEFAULT_MISSING
    assert load(TWO + "missing:\n- ?\n- NA").missing == ("?", "NA")


@pytest.mark.parametrize(
    "content",
    [
        MODEL_FILE.replace("\n", "\r\n"),
        MODEL_FILE.encode("utf-8-sig"),
        MODEL_FILE.encode("utf-16"),
        f"---\n{MODEL_FILE}---\n",
        gzip.compress(MODEL_FILE.encode()),
    ],
    ids=["crlf", "bom", "utf-16", "document marks", "gzip"],
)
def test_as_editors_save_it(load, content):
    assert load(content) == load(MODEL_FILE)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("# nothing\n", "empty"),
        ("a,b\n1,2\n", "line 1: this is not a model file"),
        ("class: a", "no `variables`"),
        (TWO + "  a: {states: [z]}", "line 4: 'a' is given twice, first on line 2"),
        (TWO + "parent:\n  a: [b]", "line 4: the model has the unknown key 'parent'; did you mean"),
        (TWO + "  c: {state: [z]}", "unknown key 'state'; did you mean 'states'?"),
        (TWO + "  c: [x, y]", "line 4: variable 'c' needs {states"),
        (TWO + "  c: {states: [x], cuts: [1]}", "it has states and cuts"),
        (TWO + "  c: {bins: 3}", "it has bins"),
        (TWO + "  c: {states: []}", "line 4: variable 'c' has no states"),
        (TWO + "  c: {states: [x, x]}", "lists 'x' more than once"),
        (TWO + "  c: {states: [x, a: b]}", "in quotes"),
        (TWO + "  c: {states: [x, !y]}", "line 4"),
        (TWO + "  c: {states: [x, &y]}", "line 4"),
        (TWO + "  c: {states: [<5, >5]}", "line 4: this is not valid YAML"),
        (TWO + "  c: {cuts: [2, 1]}", "line 4: variable 'c' needs its cuts in increasing order"),
        (TWO + "  c: {cuts: [1, .nan]}", "must be a number, not '.nan'"),
        (TWO + "  c: {cuts: [1e999]}", "not a finite number"),
        (TWO + "  c: {bins: 2.5, range: [0, 1]}", "whole number"),
        (TWO + "  c: {bins: 1e9999, range: [0, 1]}", "whole number"),
        (TWO + "  c: {bins: 2, range: [1, 1]}", "the lower first"),
        (TWO + "\tc: {states: [x]}", "not tabs"),
        (TWO + "class:\xa0a\nweight: n", "no-break spaces"),
        (TWO + "missing: [?, NA]", "put a name in quotes"),
        (TWO + "parents:\n  a: [bb]", "line 5: a parent of 'a', 'bb', is not a declared variable"),
        (TWO + "parents:\n  a: [b]\n  b: [a]", "cycle"),
        (TWO + "parents:\n  a: [b]\n  A: []", "line 6: the parents of 'a' are given twice"),
        (TWO + "class: c", "line 4: the class, 'c', is not"),
        (TWO + "prior: 1", "line 4: `prior` must be"),
        (TWO + "prior: {dirichlet: 1, bdeu: 1}", "`prior` must be"),
        (TWO + "prior: {bdeu: -1}", "line 4: prior: bdeu must be from 0"),
        (TWO + "prior: {network: gone.bif, rows: 1}", "gone.bif: cannot be read"),
        (TWO + "prior: {network: model.yaml, rows: 1}", "holds no probabilities"),
        (TWO + "forget: {half_life: 30}", "line 4: `half_life` must be a number and a unit"),
        (TWO + "forget: {half_life: 0d}", "at least"),
        (TWO + "---\n" + TWO, "line 5: a second YAML document"),
        (TWO + "class: \0", "line 4: this is not valid YAML"),
        (TWO + "class: !!python/object:os.system a", "means nothing here"),
        ((TWO + "class: é").encode("cp1252"), "line 4: this is not UTF-8"),
        ("variables: &loop [*loop]", "no finished anchor"),
        pytest.param("variables: " + "[" * 70 + "]" * 70, "nested more than 64", id="deep"),
        pytest.param("variables: " + "[" * 100_000, "line 1", id="very deep"),
    ],
)
def test_mistakes(tmp_path, content, says):
    assert says in refusal(written(tmp_path, "model.yaml", content))


def test_an_alias_bomb_is_refused(tmp_path):
    levels = [f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 10)}]" for n in range(30)]
    bomb = written(tmp_path, "model.yaml", "\n".join(["l0: &l0 x", *levels]))
    assert "line 7: over 1,000,000 values" in refusal(bomb)


def test_a_gzip_bomb_is_refused(tmp_path):
    bomb = gzip.compress(b" " * (limits.YAML_BYTES + 1), 1)
    assert "larger than the limit" in refusal(written(tmp_path, "model.yaml.gz", bomb))


class TestExpert:
    MODEL = """\
variables:
  A: {states: [z, X, y]}
  child: {states: [yes, no]}
  size: {cuts: [-1.5, 1e-7, 20]}
parents:
  child: [A, size]
  size: [A]
prior: {network: expert.bif, rows: 20}
"""

    @pytest.fixture
    def expert(self, tmp_path):
        write_network(random_network(), tmp_path / "expert.bif")
        return random_network()

    def test_matched_by_name_in_any_order(self, load, expert):
        model = load(self.MODEL)
        ours = model.layout.table(model.pseudocounts, 1).reshape(3, 4, 2)
        theirs = table(expert, "child").reshape(4, 3, 2)
        for a, size, child in np.ndindex(3, 4, 2):
            assert ours[a, size, child] == 20 * theirs[size, (2, 0, 1)[a], 1 - child]

    def test_a_parent_that_the_expert_lacks_makes_no_difference(self, load):
        prior = f"prior: {{network: '{examples.path('student')}', rows: 10}}"
        names = "variables:\n  difficulty: {states: [easy, hard]}\n"
        names += "  intelligence: {states: [high, low]}\n"
        model = load(f"{names}parents:\n  intelligence: difficulty\n{prior}")
        assert model.pseudocounts.tolist() == [6, 4, 3, 7, 3, 7]

    @pytest.mark.parametrize(
        ("old", "new", "says"),
        [
            ("[z, X, y]", "[z, X]", "gives 'A' the states 'x', 'y', 'z'"),
            ("[z, X, y]", "[z, X, y], other: rest", "but the model has"),
            ("child: [A, size]", "child: [A]", "gives 'child' the parent 'size'"),
            ("variables:", "variables:\n  new: {states: [x]}", "no variable 'new'"),
        ],
    )
    def test_misfits(self, tmp_path, expert, old, new, says):
        message = refusal(written(tmp_path, "model.yaml", self.MODEL.replace(old, new)))
        assert says in message
        assert "expert.bif" in message


def test_the_manuals_examples_load(tmp_path):
    for page, language in ("model-file", "yaml"), ("network-formats", "json"):
        text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
        example = text.split(f"```{language}\n")[1].split("```")[0]
        assert any(load_model(written(tmp_path, f"m.{language}", example)).parents.values())


@pytest.mark.parametrize("line", ["weight: #cases", "class:", "forget: {half_life: 1d, time: }"])
def test_a_name_left_blank_is_refused(tmp_path, line):
    assert re.search("line 4: .* is blank", refusal(written(tmp_path, "model.yaml", TWO + line)))
