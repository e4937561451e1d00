"""Rows a second, live and durable through gRPC, beside PyBNesian's fit and pgmpy's `fit_update`.

A sender, a worker and a coordinator are three processes. The clock stops when every row is on the
worker's disk and covered by the coordinator's answers.
"""

import logging
import tempfile
import time
import warnings
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import pyarrow as pa

from bayesfleet.client import Client
from bayesfleet.formats import read_network
from bayesfleet.model import Model
from bayesfleet.rows import Batch, to_arrow
from bayesfleet.sampling import sample
from benchmarks.support import best_seconds, network_path, parser, print_table
from tests.processes import cluster

TABLE_ROWS = 1_000_000


def arcs(model: Model) -> list[tuple[str, str]]:
    return [(parent, child) for child in model.names for parent in model.parents[child]]


def pybnesian_rate(model: Model, table: pa.RecordBatch) -> float:
    import pybnesian

    def fit() -> None:
        pybnesian.DiscreteBN(list(model.names), arcs(model)).fit(table)

    return len(table) / best_seconds(fit)


def pgmpy_rate(model: Model, table: pa.RecordBatch, batch: int) -> float:
    from pgmpy.models import DiscreteBayesianNetwork

    logging.getLogger("pgmpy").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    network = DiscreteBayesianNetwork(arcs(model)).fit(table[:50_000].to_pandas())
    frame = table[:batch].to_pandas()
    return batch / best_seconds(lambda: network.fit_update(frame, n_prev_samples=50_000))


def live_rate(name: str, table: pa.RecordBatch, batch: int, rows: int) -> float:
    pieces = [table.slice(start, batch) for start in range(0, len(table), batch)]
    with tempfile.TemporaryDirectory() as folder, cluster(Path(folder)) as started:
        worker = started.worker(started.coordinator(network_path(name)), "site")
        with Client(worker.address) as client:
            client.stream(pieces[:2], batch_rows=batch)
            start = time.perf_counter()
            sent = client.stream(islice(cycle(pieces), rows // batch), batch_rows=batch)
            assert sent.covered
            return sent.rows / (time.perf_counter() - start)


def lines(shrink: int) -> Iterator[list[str]]:
    for name, batch, rows in (
        ("hepar2", 10_000, 20_000_000),
        ("hepar2", 1000, 5_000_000),
        ("alarm", 10_000, 20_000_000),
        ("link", 10_000, 2_000_000),
    ):
        network = read_network(network_path(name))
        drawn = Batch.join(list(sample(network, min(TABLE_ROWS, rows // 10) // shrink, seed=1)))
        table = pa.RecordBatch.from_pandas(to_arrow(drawn, network.model).to_pandas())
        if batch == 1000:
            peer, theirs = "pgmpy `fit_update`", pgmpy_rate(network.model, table, batch)
        else:
            peer, theirs = "PyBNesian, in memory", pybnesian_rate(network.model, table)
        ours = live_rate(name, table, batch, rows // shrink)
        cells = f"{name} ({network.model.layout.size:,} cells)"
        yield [cells, f"{batch:,}", f"{ours:,.0f}", peer, f"{theirs:,.0f}", f"{ours / theirs:.3g}×"]


def main() -> None:
    shrink = 10 if parser(__doc__).parse_args().quick else 1
    print_table(["Network", "Batch", "Live rows/s", "Peer", "Its rows/s", "Ratio"], lines(shrink))


if __name__ == "__main__":
    main()
