"""Errors and speed, with rows in batches: single rows would take hours."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np

from bayesfleet.arrays import Floats
from bayesfleet.model import FittedModel, Model
from bayesfleet.model.definition import naive_bayes
from bayesfleet.network import Network
from bayesfleet.sampling import sample
from bayesfleet.simulation.run import simulate
from bayesfleet.simulation.workload import recorded, sampled
from benchmarks.experiments.setting import (
    BATCHED,
    COUNTERS,
    NETWORKS,
    SITES,
    SIZES,
    Lines,
    Scale,
    load,
)
from benchmarks.support import network_path


def errors(scale: Scale) -> Lines:
    """In batches: megabytes / mean error against the exact model / median against the truth."""
    yield "Network", "Rows", "Batch", *BATCHED
    runs = [(name, size) for name in NETWORKS for size in scale.sizes(name)]
    runs += [(name, scale.sizes(name, SIZES[:3])[-1]) for name in ("earthquake", "sachs", "munin")]
    for name, size in runs:
        batches = scale.batches // (10 if load(name).model.layout.size > 10_000 else 1)
        batch = max(1, size // batches)

        def measure(seed: int, run: tuple[str, int, int] = (name, size, batch)) -> object:
            protocols = {label: replace(one, seed=seed) for label, one in BATCHED.items()}
            outcomes = simulate(sampled(load(run[0]), run[1], SITES, run[2], seed), protocols)
            return [(one.bytes / 1e6, one.mean_error, one.truth_error) for one in outcomes]

        yield name, f"{size:,}", f"{batch:,}", *map(_figures, scale.mean(measure))


def _figures(figures: Floats) -> str:
    return " / ".join(np.format_float_positional(one, 2, False, False, "-") for one in figures)


def classification(scale: Scale) -> Lines:
    """Wrong predictions of one variable from all the others, on 10,000 fresh rows."""
    yield "Network", "Target", "Model", "Rows", *BATCHED
    for name, target in (("alarm", "HYPOVOLEMIA"), ("hepar2", "Cirrhosis"), ("link", "N56_d_g")):
        network, size = load(name), scale.sizes(name, SIZES[:3])[-1]
        naive = network.model.with_parents(naive_bayes(network.model.names, target))
        for kind, model in (("network", network.model), ("Naive Bayes", naive)):
            wrong = scale.mean(partial(_misclassified, network, model, target, size))
            yield name, target, kind, f"{size:,}", *(f"{share:.2%}" for share in wrong)


def _misclassified(
    network: FittedModel, model: Model, target: str, size: int, seed: int
) -> list[float]:
    source = partial(sample, network, size, 2 * seed)
    outcomes = simulate(recorded(model, [source], max(1, size // 50), sites=SITES), BATCHED)
    (fresh,) = sample(network, 10_000, 2 * seed + 1)
    learned = (Network(FittedModel(model, outcome.probabilities)) for outcome in outcomes)
    actual = fresh.codes[model.index(target)]
    return [(one.predict_batch(fresh, target).best != actual).mean() for one in learned]


def throughput(scale: Scale) -> Lines:
    """Live rows a second, with a process for each worker, in batches of 1,000."""
    protocols = ("exact", *COUNTERS, "fgm")
    yield "Workers", *protocols

    def measure(workers: int, protocol: str, seed: int) -> float:
        options = {"sample": min(scale.rows, 500_000), "sites": workers, "protocol": protocol}
        options |= {"batch": 1000, "budget": "uniform", "seed": seed}
        command = [sys.executable, "-m", "bayesfleet_services", "run", network_path("hepar2")]
        flags = [f"--{name}={value}" for name, value in options.items()]
        result = json.loads(subprocess.check_output([*command, *flags, "--json"]))
        return result["rows"] / result["seconds"]

    for workers in scale.workers:
        yield workers, *(f"{scale.mean(partial(measure, workers, p)):,.0f}" for p in protocols)
