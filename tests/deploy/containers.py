"""Containers as local processes: each has a loopback address, and folders for its mounts."""

import random
import re
import socket
import subprocess

import pytest

from tests.deploy.support import free_ports

_PORTS = ("7411", "7412", "7480", "9090")


class Network:
    """Stands in for DNS. Every container shares the same few free ports."""

    def __init__(self):
        self._subnet = "127.{}.{}".format(*random.SystemRandom().sample(range(1, 255), 2))
        try:
            socket.create_server((f"{self._subnet}.1", 0)).close()
        except OSError:
            pytest.skip("this system has only one loopback address")
        self._hosts = {}
        self.ports = dict(zip(_PORTS, map(str, free_ports(len(_PORTS))), strict=True))

    def add(self, *names):
        """The address of a host with these names. It keeps it when it starts again."""
        address = self._hosts.get(names[0], f"{self._subnet}.{len(self._hosts) + 1}")
        self._hosts.update(dict.fromkeys(names, address))
        return address

    def address(self, host, port):
        return f"{self._hosts[host]}:{self.ports[str(port)]}"

    def with_free_ports(self, text):
        return re.sub(rf"\b({'|'.join(_PORTS)})\b", lambda port: self.ports[port[0]], text)

    def resolve(self, text, own_address):
        """A name that nobody has is an error, so nothing can reach beyond loopback."""
        hosts = self._hosts | {"0.0.0.0": own_address}
        return re.sub(
            rf"[\w.-]+(?=:({'|'.join(self.ports.values())})\b)", lambda host: hosts[host[0]], text
        )


def relocate(text, mounts):
    """Put local paths in place of those inside a container."""
    paths = "|".join(map(re.escape, sorted(mounts, key=len, reverse=True)))
    return re.sub(rf"(?<![\w./}}-])({paths})(?![\w.-])", lambda path: str(mounts[path[0]]), text)


class Container:
    def __init__(self, command, environment, log, grace=30):
        self.log, self._grace = log, grace
        with log.open("a") as file:
            self.process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )

    def check(self):
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        """It must end well, and within its grace period."""
        self.process.terminate()
        assert self.process.wait(self._grace) == 0, self.log.read_text()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()
