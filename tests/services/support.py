"""A small model, rows for it, and ways to check a fleet against one pooled fit."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

import bayesfleet

MODEL_TEXT = """
variables:
  sky: {states: [clear, cloudy, storm]}
  queue: {cuts: [5, 20]}
  late: {states: [no, yes]}
parents:
  queue: [sky]
  late: [sky, queue]
"""


def rows(count, seed=0, **more):
    random = np.random.default_rng(seed)
    sky = random.choice(3, count, p=random.dirichlet([8, 4, 2]))
    queue = random.gamma(2, 3 + 4 * sky).round(1)
    late = random.random(count) < 0.1 + 0.2 * sky + 0.3 * (queue >= 20)
    columns = {
        "sky": np.array(["clear", "cloudy", "storm"])[sky],
        "queue": queue,
        "late": np.array(["no", "yes"])[late.astype(int)],
    }
    return pa.table({**columns, **more})


def csv(path, *tables):
    pyarrow.csv.write_csv(pa.concat_tables(tables), path)
    return path


async def assert_exact(fleet, *tables):
    live, pooled = (
        await fleet.client.fitted(exact=True),
        bayesfleet.fit(fleet.model, *tables).fitted,
    )
    assert live.accuracy is None and live.stale_sites == ()
    assert live.tally.rows == pooled.tally.rows
    np.testing.assert_allclose(live.counts, pooled.counts, rtol=1e-12)


async def assert_bounded(fleet, *tables):
    pooled = bayesfleet.fit(fleet.model, *tables)
    for target, given in [("late", {"sky": "storm"}), ("sky", {"late": "yes", "queue": 7})]:
        answer, exact = await fleet.client.query(target, given), pooled.query(target, given)
        for state, (low, high) in answer.bounds.items():
            assert low - 1e-12 <= exact.distribution[state] <= high + 1e-12
    return answer


async def standings(fleet):
    return {site.name: site.standing for site in (await fleet.client.status()).sites}


def metric(service, name, **labels):
    families = text_string_to_metric_families(generate_latest(service.metrics.registry).decode())
    samples = (sample for family in families for sample in family.samples)
    (value,) = (s.value for s in samples if (s.name, s.labels) == (f"bayesfleet_{name}", labels))
    return value
