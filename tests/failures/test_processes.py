"""Real processes that are killed, stopped, or run out of disk."""

import resource
import signal

import pytest

from bayesfleet.client import Client
from bayesfleet.errors import UnreachableError
from tests.failures.killing import KINDS, kill_at_random
from tests.failures.support import Rows, Sender, all_live, exact_model, rows_at, send, sites
from tests.processes import cluster, eventually
from tests.support import cli


@pytest.fixture
def rows(tmp_path):
    return Rows(tmp_path)


@pytest.fixture
def fleet(tmp_path, rows):
    """A coordinator, and the worker of site `a`."""
    with cluster(tmp_path) as started:
        coordinator = started.coordinator(rows.model_file)
        yield coordinator, started.worker(coordinator, "a")


def fill_disk(service):
    """No write past a file's second page succeeds. The log is shorter, and the state longer."""
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (8192, 8192))


def test_random_kills_end_in_exact_counts(tmp_path):
    killed, _ = kill_at_random(tmp_path, kills=3, seed=1)
    assert set(killed) == set(KINDS)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it needs Linux")
def test_a_full_disk_stops_either_service_and_loses_nothing(fleet, rows, tmp_path):
    coordinator, worker = fleet
    file = rows.append(tmp_path / "a.csv", 1000)
    assert send(worker, file).covered

    fill_disk(worker)
    with pytest.raises(UnreachableError, match="At least 0 rows"):
        send(worker, rows.append(file, 500))
    assert worker.wait() == 1
    assert "worker.sqlite" in worker.log.read_text().splitlines()[-1]
    assert rows_at(coordinator, "a") == 1000

    worker.start()
    eventually(lambda: all_live(coordinator, "a"))
    fill_disk(coordinator)
    sent = send(worker, file)
    assert (sent.skipped, sent.rows, sent.covered) == (1000, 500, False)
    assert coordinator.wait() == 1
    assert "coordinator.sqlite" in coordinator.log.read_text().splitlines()[-1]

    coordinator.start()
    eventually(lambda: all_live(coordinator, "a"))
    rows.check(exact_model(coordinator))


def test_what_a_worker_hands_over_survives_a_kill_and_a_restore(fleet, rows, tmp_path):
    coordinator, worker = fleet
    file, backup = rows.append(tmp_path / "a.csv", 50_000), tmp_path / "backup"
    send(worker, file, batch_rows=1000)
    with Client(coordinator.address) as client:
        assert client.fitted().accuracy is not None

    assert worker.terminate() == 0
    coordinator.kill()
    coordinator.start()
    assert sites(coordinator)["a"].standing == "left"
    rows.check(exact_model(coordinator))

    cli("backup", "--at", coordinator.address, "--out", backup)
    assert coordinator.terminate() == 0
    (tmp_path / "coordinator").rename(tmp_path / "lost")
    cli("restore", backup, "--state", tmp_path / "coordinator")
    rows.check(exact_model(coordinator.start()))

    assert send(worker.start(), rows.append(file, 100)).rows == 100
    rows.check(exact_model(coordinator))


def test_following_a_file_through_rotations_and_restarts(fleet, rows, tmp_path):
    coordinator, worker = fleet
    file = rows.append(tmp_path / "a.csv", 300)

    def grow(path=file):
        rows.append(path, 200)
        eventually(lambda: sender.process.poll() or rows_at(coordinator, "a") >= rows.written)
        assert sender.process.poll() is None, sender.log.read_text()

    with Sender(file, worker, "--follow") as sender:
        grow()
        grow(file.rename(tmp_path / "a.csv.1"))  # Its writer has yet to open the new file.
        grow()

        sender.kill()
        rows.append(file, 200)
        sender.start()
        grow()

        worker.kill()
        file.write_text("")
        rows.append(file, 200)
        worker.start()
        grow()

        sender.process.send_signal(signal.SIGTERM)
        assert sender.process.wait() == 0
    rows.check(exact_model(coordinator))
