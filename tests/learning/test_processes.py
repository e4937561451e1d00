from random import Random
from urllib.request import urlopen

import numpy as np
import pytest

import bayesfleet
from bayesfleet import examples
from bayesfleet.client import Client
from tests.learning.processes import gossiping_worker
from tests.processes import cluster, eventually
from tests.support import cli, cli_json


def test_four_workers_score_ten_thousand_families_and_adopt_a_graph(tmp_path):
    truth, random = bayesfleet.load(examples.path("demo")), Random(0)
    parts = [truth.sample(2000, seed) for seed in range(4)]
    lines = [random.sample(truth.model.names, random.randint(1, 3)) for _ in range(10_000)]
    (tmp_path / "families.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    expected = bayesfleet.score(truth.model, parts, [(line[0], line[1:]) for line in lines])

    with cluster(tmp_path) as started:
        coordinator = started.coordinator(examples.path("demo"))
        workers = [gossiping_worker(started, coordinator, site) for site in "abcd"]
        for worker, part in zip(workers, parts, strict=True):
            with Client(worker.address) as client:
                client.send(part)
        question = ("score", "--at", coordinator.address, "--families", tmp_path / "families.csv")
        result = cli_json(*question)
        assert [each["score"] for each in result["scores"]] == pytest.approx(expected, rel=1e-12)
        metrics = urlopen(f"{workers[0].url}/metrics").read().decode()
        assert 'gossip_bytes_total{route="relay"} 0.0' in metrics
        assert 'gossip_bytes_total{route="direct"} 0.0' not in metrics

        workers[2].kill()
        assert "'c'" in cli(*question, status=1).stderr
        workers[2].start()
        with Client(coordinator.address) as client:
            eventually(lambda: all(site.standing == "live" for site in client.status().sites))
            options = ("--adopt", "--max-parents", "1", "--patience", "1")
            learned = cli_json("learn", "--at", coordinator.address, *options)
            live = client.fitted(exact=True)
    adopted = truth.model.with_parents(learned["parents"])
    assert live.model.parents == adopted.parents != truth.model.parents
    assert np.array_equal(live.counts, bayesfleet.fit(adopted, *parts).fitted.counts)
