"""The commands, as real processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import urllib.request

import numpy as np
import psutil
import pytest

import bayesfleet
from bayesfleet.client import Client
from tests.processes import cluster, eventually
from tests.services.support import csv, rows
from tests.support import BAYESFLEET, SHARED, cli, cli_json, needs_shared, program


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from bayesfleet_services.cli import bayesfleet\n"
        "bayesfleet.main(['--help'], standalone_mode=False)\n"
        "print(*{'grpc', 'numba', 'numpy', 'pyarrow'} & set(sys.modules), file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "coordinator" in done.stdout and done.stderr.strip() == ""


def test_the_demo_stays_within_epsilon_for_fewer_bytes_than_the_rows():
    result = cli_json("demo", "--sample", 200_000, "--sites", 2)
    assert result["rows"] == 200_000 and 0 < result["worst_error"] <= 0.1
    assert result["bytes"] < result["packed_row_bytes"] / 10


def test_an_operators_day(model_file, tmp_path):
    table = rows(3000)
    with cluster(tmp_path) as started:
        coordinator = started.coordinator(model_file, http=True)
        worker = started.worker(coordinator, 'north "1"', http=True)
        at = ("--at", coordinator.address)
        text = csv(tmp_path / "rows.csv", table).read_text()
        assert cli_json("send", "-", "--to", worker.address, input=text)["rows"] == 3000
        (site,) = cli_json("status", *at)["sites"]
        assert (site["name"], site["rows"], site["connected"]) == ('north "1"', 3000, True)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for service, line in [
            (worker, b"bayesfleet_rows_total 3000"),
            (coordinator, b'site="north \\"1\\""'),
        ]:
            assert line in opener.open(f"{service.url}/metrics").read()

        worker.kill()
        assert "north" in cli("flush", *at, status=1).stderr
        assert cli_json("query", "late", *at)["stale_sites"] == ['north "1"']
        worker.start()
        eventually(lambda: "connected" in worker.log.read_text().rpartition("listening")[2])
        assert worker.terminate() == 0
        assert "left" in cli("status", *at).stdout
        cli("export", *at, "--out", tmp_path / "live.json")
        assert coordinator.terminate() == 0
        assert "connection refused" in cli("status", *at, status=1).stderr
        assert all(json.loads(line)["event"] for line in coordinator.log.read_text().splitlines())
    pooled = bayesfleet.fit(model_file, table).fitted
    np.testing.assert_array_equal(
        bayesfleet.load(tmp_path / "live.json").fitted.counts, pooled.counts
    )


@pytest.mark.parametrize("flag", ["--listen", "--http"])
def test_a_port_in_use_is_one_clear_message(model_file, tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"localhost:{taken.getsockname()[1]}"
        options = {"--listen": "127.0.0.1:0", flag: address, "--state": tmp_path / "state"}
        done = cli("coordinator", model_file, *sum(options.items(), ()), status=1)
    assert done.stderr.count("\n") == 1 and "address already in use" in done.stderr


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_worker_outlives_a_run(tmp_path, ending, status):
    command = [
        *BAYESFLEET,
        "demo",
        "--sample",
        str(10**12),
        "--sites",
        "2",
        "--out",
        tmp_path / "m.json",
    ]
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as run:
        try:
            eventually(lambda: len(list(tmp_path.glob("*/*/worker.sqlite"))) == 2)
            workers = psutil.Process(run.pid).children()
        finally:
            run.send_signal(ending)
        assert "Traceback" not in run.communicate()[1] and run.returncode == status
    assert len(workers) == 2
    eventually(lambda: not any(map(is_alive, workers)))
    assert ending == signal.SIGKILL or not list(tmp_path.iterdir())


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@needs_shared
def test_the_flights_end_as_a_pooled_group_by_and_grpcurl_can_ask(tmp_path):
    import pandas as pd

    files, out = sorted((SHARED / "data").glob("flights_*.csv.gz")), tmp_path / "flights.json"
    serving = ["--serve", "--listen", ":0", "--http", ":0", "--json"]
    command = [*BAYESFLEET, "run", SHARED / "data/flights.yaml", *files, "--out", out, *serving]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        try:
            result = json.loads(run.stdout.readline())
            assert len(psutil.Process(run.pid).children()) == 3
            question = json.dumps({"target": "arr_delay", "given": {"carrier": "AA"}})
            method = "bayesfleet.v1.QueryService/Query"
            ask = [program("grpcurl"), "-plaintext", "-d", question, result["listen"], method]
            answer = json.loads(subprocess.check_output(ask))
        finally:
            run.send_signal(signal.SIGINT)
    assert run.returncode == 0
    assert result["rows"] == 336_776 and 0 < result["worst_error"] <= 0.1
    expected = bayesfleet.load(out).query("arr_delay", {"carrier": "AA"}).distribution
    assert answer["distribution"] == pytest.approx(expected)

    flights = pd.concat(map(pd.read_csv, files))
    saved = json.loads(out.read_text())["variables"]
    cuts = {"distance": [500, 1000, 2000], "dep_delay": [0, 15, 60], "arr_delay": [15]}
    for name, variable in saved.items():
        if name in cuts:
            flights[name] = pd.cut(flights[name], [-np.inf, *cuts[name], np.inf], right=False)
        else:
            flights[name] = pd.Categorical(flights[name].astype(str), variable["states"])
    for name, variable in saved.items():
        sizes = flights.groupby([*variable["parents"], name], observed=False).size()
        assert np.ravel(variable["counts"]).tolist() == sizes.tolist()


def test_following_an_idle_pipe_ends_cleanly(model_file, tmp_path):
    with cluster(tmp_path) as started:
        coordinator = started.coordinator(model_file)
        worker = started.worker(coordinator, "north")
        command = [*BAYESFLEET, "send", "-", "--follow", "--to", worker.address]
        with (
            subprocess.Popen(command, stdin=-1, stderr=-1) as sender,
            Client(coordinator.address) as client,
        ):
            sender.stdin.write(b"sky,queue,late\nclear,1,no\n")
            sender.stdin.flush()
            try:
                eventually(lambda: client.status().rows == 1)
            finally:
                sender.terminate()
            assert sender.wait() == 0, sender.stderr.read()
