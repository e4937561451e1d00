import pytest
from click.testing import CliRunner

from bayesfleet import examples
from bayesfleet.errors import InputError
from bayesfleet_services.cli.commands.simulate import command
from tests.support import cli_json

STUDENT = examples.path("student")


def run(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.yaml").write_text("variables:\n  x: {states: [a, b]}\nweight: n\n")
    (tmp_path / "one.csv").write_text("x,n\n" + "a,1\nb,0.5\n" * 50)
    (tmp_path / "two.csv").write_text("n,x\n" + "2,b\n" * 30)
    (tmp_path / "none.csv").write_text("x,n\n")
    (tmp_path / "bad.csv").write_text("x,n\nc,1\n")
    return tmp_path


def test_the_same_seed_gives_the_same_figures():
    arguments = ("simulate", STUDENT, "--rows", 20_000, "--sites", 3, "--batch", 100, "--seed", 7)
    first, second = (cli_json(*arguments, "--protocol", "randomized") for _ in range(2))
    assert first.pop("rows_per_second") > 0 and second.pop("rows_per_second") > 0
    assert first == second and first["rows"] == 20_000
    assert first["bytes"] == first["bytes_up"] + first["bytes_down"] > 20 * first["messages"]
    assert first["updates"] > 0 and 0 < first["mean_error"] < first["worst_error"]


def test_all_protocols_on_files_in_one_table_and_plot(files):
    pytest.importorskip("matplotlib")
    sources = ("one.csv", "two.csv", "none.csv")
    result = run("model.yaml", *sources, "--batch", 10, "--compare", "all", "--plot", "cost.svg")
    assert "130 rows, 3 sites" in result.stdout
    assert "fgm-countmin" in result.stdout and "every-10" in result.stdout
    assert "randomized" in result.stderr and "randomized" not in result.stdout
    assert "deterministic" in (files / "cost.svg").read_text()


def test_a_file_without_rows_costs_nothing(files):
    assert '"bytes": 0' in run("model.yaml", "none.csv", "--json").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["model.yaml"], "no probabilities"),
        (["model.yaml", "bad.csv"], "bad.csv"),
        (["model.yaml", "-"], "read twice"),
        (["model.yaml", "one.csv", "--rows", 5], "--rows"),
        (["model.yaml", "one.csv", "two.csv", "--sites", 5], "each file is one site"),
        (["model.yaml", "one.csv", "--protocol", "randomized"], "weight"),
        ([STUDENT, "--compare", "exact,every-0"], "no protocol 'every-0'"),
        ([STUDENT, "--skew", "nan"], "skew"),
        ([STUDENT, "--drift", 2], "drift"),
        ([STUDENT, "--sites", 10**9], "sites"),
        ([STUDENT, "--plot", "cost.txt"], ".png"),
        ([STUDENT, "--plot", "absent/cost.png"], "folder"),
    ],
)
def test_mistakes_are_named(files, arguments, cause):
    with pytest.raises(InputError, match=cause):
        run(*arguments)
