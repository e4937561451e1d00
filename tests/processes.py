"""Services as real processes, for tests in which they die."""

import json
import subprocess
import time
from contextlib import contextmanager

from tests.support import BAYESFLEET


class Service:
    """`bayesfleet coordinator` or `worker`. It keeps its ports when it is started again."""

    def __init__(self, log, *arguments, http=False, **popen):
        self.log, self.arguments, self._popen = log, list(map(str, arguments)), popen
        self.address, self.url = "127.0.0.1:0", "http://127.0.0.1:0" if http else None
        self.process = None

    def start(self, wait=True):
        http = ["--http", self.url.partition("://")[2]] if self.url else []
        command = [*BAYESFLEET, *self.arguments, "--listen", self.address, *http, "--json"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, **self._popen
            )
        if wait:
            line = self.process.stdout.readline()
            assert line, self.log.read_text()
            ready = json.loads(line)
            self.address, self.url = ready["listen"], ready["http"]
        return self

    def kill(self):
        self.process.kill()
        return self.wait()

    def terminate(self):
        self.process.terminate()
        return self.wait()

    def wait(self):
        self.process.communicate(timeout=120)
        return self.process.returncode


class Cluster:
    """Each service has a state folder and a log named after it, in `folder`."""

    def __init__(self, folder):
        self.folder, self.services = folder, []

    def coordinator(self, model, *options, **how):
        return self._start("coordinator", ("coordinator", model, *options), **how)

    def worker(self, coordinator, site, *options, state=None, **how):
        arguments = ("worker", "--coordinator", coordinator.address, "--site", site, *options)
        return self._start(state or site, arguments, **how)

    def _start(self, name, arguments, wait=True, **how):
        log, state = self.folder / f"{name}.log", self.folder / name
        self.services.append(Service(log, *arguments, "--state", state, **how))
        return self.services[-1].start(wait)


@contextmanager
def cluster(folder):
    """Kills what is left at the end, and fails if anything logged a traceback."""
    started = Cluster(folder)
    try:
        yield started
    finally:
        for service in started.services:
            if service.process.returncode is None:
                service.kill()
    for service in started.services:
        assert "Traceback" not in service.log.read_text(), service.log.read_text()


def eventually(condition, seconds=120):
    """Poll another process until `condition` returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result
