"""Rendering manifests, and small helpers."""

import json
import os
import socket
import subprocess
import urllib.request
from functools import cache
from pathlib import Path

import yaml

from tests.support import ROOT, program

K8S, DOCKER = ROOT / "k8s", ROOT / "docker"
MONITORING = K8S / "components" / "monitoring"
OVERLAYS = sorted(path.name for path in (K8S / "overlays").iterdir())
TARGETS = [".", *(f"overlays/{name}" for name in OVERLAYS)]


def run(*command, **options):
    """What the command prints. It must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@cache
def render(target):
    return run(program("kustomize"), "build", K8S / target)


def render_over(target, folder, **kustomization):
    """An operator's own overlay, in `folder`, on one of ours."""
    folder.mkdir(exist_ok=True)
    kustomization["resources"] = [os.path.relpath(K8S / target, folder)]
    (folder / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    return run(program("kubectl"), "kustomize", folder)


def render_secrets(keys, *topic):
    path = f"{Path(program('kubectl')).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "KUBECONFIG": os.devnull}
    return run(K8S / "render-secrets", keys, *topic, env=environment)


def objects(text, *kinds):
    return {
        found["metadata"]["name"]: found
        for found in yaml.safe_load_all(text)
        if found["kind"] in kinds
    }


def free_ports(count):
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [server.getsockname()[1] for server in servers]
    for server in servers:
        server.close()
    return ports


def fetch(request, tls=None):
    """The body, or None while the server is not up or not ready."""
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    try:
        with urllib.request.build_opener(*handlers).open(request, timeout=30) as response:
            return response.read().decode()
    except OSError:
        return None


def dashboards():
    return [json.loads(path.read_text()) for path in sorted(MONITORING.glob("dashboards/*.json"))]


def alert_rules():
    groups = yaml.safe_load((MONITORING / "prometheus" / "alerts.yml").read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]
