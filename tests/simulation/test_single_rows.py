from importlib.util import find_spec

import pytest

from bayesfleet import examples, formats
from bayesfleet.protocols.settings import Settings
from bayesfleet.simulation.run import simulate
from bayesfleet.simulation.workload import sampled
from benchmarks import support
from benchmarks.experiments import single_rows

NETWORK = formats.read_network(examples.path("student"))


@pytest.mark.parametrize(("protocol", "noise"), [("deterministic", 0), ("randomized", 0.02)])
@pytest.mark.parametrize("budget", ["baseline", "non-uniform"])
def test_the_shortcut_counts_what_the_classes_send(protocol, noise, budget):
    settings = Settings(protocol, 0.5, 0.3, budget, parent_counters=True)
    census = single_rows.Census(NETWORK.model, settings, sites=3)
    early, late = single_rows.count(NETWORK, [census], [100, 4000])
    (outcome,) = simulate(sampled(NETWORK, 4000, 3, 1), {protocol: settings})
    assert outcome.worst_error > 0
    assert early < late == [pytest.approx(outcome.updates, rel=noise)]


@pytest.mark.skipif(not find_spec("pgmpy"), reason="pgmpy is not installed")
def test_networks_are_found_in_pgmpy(monkeypatch, tmp_path):
    monkeypatch.setattr(support, "SHARED", tmp_path)
    assert len(formats.load_model(support.network_path("sachs")).variables) == 11
    with pytest.raises(SystemExit, match="nowhere"):
        support.network_path("nowhere")
