"""Topics for tests: on librdkafka's mock cluster, or at BAYESFLEET_TEST_BROKERS if that is set."""

import asyncio
import json
import os
import secrets
from contextlib import contextmanager

import numpy as np
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from bayesfleet import examples
from bayesfleet.client.credentials import Identity, Role
from bayesfleet.counting import Counter
from bayesfleet.formats import read_network
from bayesfleet.rows import to_arrow
from bayesfleet.rows.batch import Batch
from bayesfleet.sampling import sample
from bayesfleet_services.runtime.service import Setup
from bayesfleet_services.worker.kafka.options import KafkaOptions
from bayesfleet_services.worker.service import WorkerOptions, WorkerService

REAL_BROKERS = os.environ.get("BAYESFLEET_TEST_BROKERS")
PARTITIONS = 4  # What the mock gives each topic.
STUDENT = read_network(examples.path("student"))

# The mock starts a group at once under the newer protocol. Under the classic one, which is the
# default, its rebalances last almost a whole session, but it allows shorter sessions than Kafka.
QUICK = {} if REAL_BROKERS else {"group.protocol": "consumer"}
CLASSIC = {} if REAL_BROKERS else {"session.timeout.ms": "4000", "heartbeat.interval.ms": "200"}
needs_real_broker = pytest.mark.skipif(not REAL_BROKERS, reason="the mock cluster cannot do this")


class Topic:
    """`open_topic` makes one."""

    def __init__(self, brokers, producer):
        self.brokers, self.name = brokers, f"bayesfleet-test-{secrets.token_hex(4)}"
        self._producer = Producer({"bootstrap.servers": brokers, "log_level": 0, **producer})
        self.admin = AdminClient({"bootstrap.servers": brokers, "log_level": 0})

    def create(self):
        if REAL_BROKERS:
            self.admin.create_topics([NewTopic(self.name, PARTITIONS)])[self.name].result()
        self._producer.list_topics(self.name, timeout=30)  # The mock makes it when asked.

    def delete(self):
        if REAL_BROKERS:
            self.admin.delete_topics([self.name])[self.name].result()

    def produce(self, values, partition=None, times=None):
        """Records are dealt out in turn, unless a partition is given. Times are in seconds."""
        for at, value in enumerate(values):
            number = at % PARTITIONS if partition is None else partition
            timestamp = 0 if times is None else round(times[at] * 1000)
            self._producer.produce(self.name, value, partition=number, timestamp=timestamp)
            if at % 20_000 == 19_999:
                self._producer.flush(60)
        assert self._producer.flush(60) == 0


@contextmanager
def open_topic(producer=None):
    mock = None if REAL_BROKERS else Producer({"test.mock.num.brokers": 1, "log_level": 0})
    brokers = REAL_BROKERS or ",".join(
        f"{broker.host}:{broker.port}" for broker in mock.list_topics(timeout=30).brokers.values()
    )
    topic = Topic(brokers, producer or {})
    topic.create()
    try:
        yield topic
    finally:
        topic.delete()


def draw(rows, seed, network=STUDENT):
    return Batch.join(list(sample(network, rows, seed)))


def as_json(batch, model=STUDENT.model):
    return [json.dumps(row).encode() for row in to_arrow(batch, model).to_pylist()]


def as_csv(batch, model=STUDENT.model):
    return [",".join(row.values()).encode() for row in to_arrow(batch, model).to_pylist()]


async def start_worker(fleet, topic, name="w", *, site=None, keep_rows=False, **kafka):
    """It runs until the fleet stops it. `name` is that of its state folder."""
    kafka = KafkaOptions(topic.brokers, topic.name, **{"settings": QUICK, **kafka})
    options = WorkerOptions(fleet.coordinator.address, site, keep_rows=keep_rows, kafka=kafka)
    setup = Setup(fleet.folder / name, access=fleet.access(Role.TOPIC, topic.name))
    worker = WorkerService(options, setup)
    await fleet.start(worker, Identity(Role.TOPIC, name))
    return worker


async def until(condition, *workers, seconds=40):
    async with asyncio.timeout(seconds):
        while not condition():
            for worker in workers:
                if worker.error is not None:
                    raise worker.error
            await asyncio.sleep(0.02)


async def until_counted(rows, *workers):
    """Wait until the workers between them have every partition, and that many rows."""

    def is_done():
        sites = [site for worker in workers for site in worker.partitions.values()]
        live = [site.partition for site in sites if site.wanted and site.link.uplink.online]
        return len(live) == PARTITIONS and sum(p.progress.tally.rows for p in live) >= rows

    await until(is_done, *workers)


async def assert_exact(fleet, *batches):
    fitted = (await fleet.coordinator.flush()).fit()
    expected = Counter(fitted.model).total(batches)
    assert (fitted.tally.rows, fitted.stale_sites) == (expected.rows, ())
    np.testing.assert_allclose(fitted.counts, expected.counts * expected.decay(fitted.model.forget))


def metric(service, name):
    return service.metrics.registry.get_sample_value(f"bayesfleet_{name}")
