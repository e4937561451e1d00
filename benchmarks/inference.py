"""Median CPU time of one posterior beside pyAgrum, rows predicted a second, and a cold `query`.

Every question has a new random target and new evidence variables, whose states come from a sampled
row. Each library is asked once, with 1 GiB to spare, and their answers are compared.
"""

import gzip
import math
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pyagrum

import bayesfleet
from bayesfleet.model import MISSING
from bayesfleet.rows import Batch
from bayesfleet.sampling import sample
from benchmarks.support import best_seconds, network_path, parser, print_table

NETWORKS = ("alarm", "hepar2", "link", "munin")
OBSERVED = (2, 5, 20)
SPARE_BYTES = 1 << 30
PEER_PRECISION = 1e-4  # pyAgrum reads BIF as float32.


def questions(network, observed, count):
    random, variables = np.random.default_rng(observed), network.model.variables
    for row in Batch.join(list(sample(network.fitted, count, observed))).codes.T:
        target, *seen = random.choice(len(variables), observed + 1, replace=False)
        yield variables[target].name, {variables[v].name: variables[v].states[row[v]] for v in seen}


@contextmanager
def capped_memory():
    """A few questions on LINK would take all that the machine has."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    cap = psutil.Process().memory_info().vms + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (cap, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def ask(posterior, asked):
    """The median seconds, and each answer. One that is too large is None, and takes for ever."""
    seconds, answers = [], []
    with capped_memory():
        for target, given in asked:
            start = time.process_time()
            try:
                answers.append(posterior(target, given))
                seconds.append(time.process_time() - start)
            except Exception as error:  # pyAgrum raises a bare Exception.
                if not re.search("bad_alloc|Unable to allocate|too large", str(error)):
                    raise
                answers.append(None)
                seconds.append(math.inf)
    return statistics.median(seconds), answers


def posteriors(name, network, count, folder):
    plain = folder / f"{name}.bif"
    plain.write_bytes(gzip.decompress(network_path(name).read_bytes()))
    peer = pyagrum.loadBN(str(plain))
    for observed in OBSERVED:
        asked = list(questions(network, observed, count))
        mine, ours = ask(network.query, asked)
        other, theirs = ask(lambda t, given: pyagrum.getPosterior(peer, target=t, evs=given), asked)
        for answer, posterior in zip(ours, theirs, strict=True):
            if answer is not None and posterior is not None:
                shares = list(answer.distribution.values())
                np.testing.assert_allclose(shares, posterior.toarray(), atol=PEER_PRECISION)
        failures = " / ".join(str(sum(one is None for one in run)) for run in (ours, theirs))
        times = f"{mine * 1e3:.3f}", f"{other * 1e3:.3f}"
        yield name, observed, *times, f"{other / mine:.1f}×", failures


def rows_a_second(network, rows, gaps):
    codes = Batch.join(list(sample(network.fitted, rows, 0))).codes
    codes[np.random.default_rng(0).random(codes.shape, np.float32) < gaps] = MISSING
    target = network.model.names[network.model.order[len(codes) // 2]]
    return rows / best_seconds(lambda: network.predict_batch(Batch(codes), target).best, 1)


def prediction(name, network, scale):
    large = len(network.model.names) > 100
    complete = rows_a_second(network, scale * (1_000 if large else 10_000), 0)
    gapped = rows_a_second(network, scale * (20 if large else 10_000), 0.1)
    return name, f"{complete:,.0f}", f"{gapped:,.0f}"


def cold_query(name, network, folder):
    saved = folder / f"{name}.json"
    network.save(saved)
    command = [sys.executable, "-m", "bayesfleet_services", "query", network.model.names[-1]]
    uncached = os.environ | {"NUMBA_CACHE_DIR": str(folder / f"{name}-cache")}
    start = time.perf_counter()
    subprocess.run([*command, "--model", saved], check=True, capture_output=True, env=uncached)
    return name, f"{time.perf_counter() - start:.2f}"


def main():
    quick = parser(__doc__).parse_args().quick
    pyagrum.setNumberOfThreads(1)
    networks = {name: bayesfleet.load(network_path(name)) for name in NETWORKS}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        print_table(
            ["Network", "Observed", "bayesfleet, ms", "pyAgrum, ms", "Speed-up", "Too large"],
            (
                line
                for name, network in networks.items()
                for line in posteriors(name, network, 20 if quick else 100, folder)
            ),
        )
        print_table(
            ["Network", "Predicted rows/s, complete", "With 10% of values missing"],
            (prediction(name, network, 1 if quick else 10) for name, network in networks.items()),
        )
        print_table(
            ["Network", "`query --model saved.json` with no kernel cache, s"],
            (cold_query(name, network, folder) for name, network in networks.items()),
        )


if __name__ == "__main__":
    main()
