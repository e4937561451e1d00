"""Real files of known rows, and real senders."""

import subprocess

import numpy as np

from bayesfleet.client import Client
from bayesfleet.formats import write_network
from bayesfleet.model import FittedModel, Tally
from tests.failures.simulation.truth import Truth, make_model, set_of
from tests.support import BAYESFLEET

MODEL = make_model()


class Rows:
    """Writes rows, and knows what all that it has written should add up to."""

    def __init__(self, folder, seed=0):
        self.model_file, self.written = folder / "model.json", 0
        write_network(
            FittedModel.from_tally(MODEL, Tally.empty(MODEL.layout.size)), self.model_file
        )
        self._truth = Truth(seed)

    def append(self, path, rows):
        codes = self._truth.batch(self._truth.draw(rows, MODEL, 0.0), MODEL).codes
        columns = [
            np.array([*variable.states, "NA"])[column].tolist()
            for variable, column in zip(MODEL.variables, codes, strict=True)
        ]
        with path.open("a") as file:
            file.write("" if file.tell() else ",".join(MODEL.names) + "\n")
            file.write("".join(f"{line}\n" for line in map(",".join, zip(*columns, strict=True))))
        self.written += rows
        return path

    def check(self, fitted):
        expected = self._truth.counts([set_of(list(range(self.written)))], MODEL)
        assert fitted.stale_sites == ()
        assert fitted.tally.rows == self.written, f"{fitted.tally.rows} rows of {self.written}"
        assert fitted.counts.tolist() == expected.tolist()


class Sender:
    """`bayesfleet send`, as a process that can be killed and started again."""

    def __init__(self, path, worker, *options):
        self.path, self.log = path, path.with_suffix(".sender.log")
        self._command = [*BAYESFLEET, "send", path, "--to", worker.address, *map(str, options)]
        self.process = None

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()


def sites(coordinator):
    with Client(coordinator.address) as client:
        return {site.name: site for site in client.status().sites}


def rows_at(coordinator, name):
    return getattr(sites(coordinator).get(name), "rows", 0)


def all_live(coordinator, *names):
    return {name for name, site in sites(coordinator).items() if site.connected} >= set(names)


def exact_model(coordinator):
    with Client(coordinator.address) as client:
        return client.fitted(exact=True)


def send(worker, path, **options):
    with Client(worker.address, patience=0) as client:
        return client.send(path, **options)
