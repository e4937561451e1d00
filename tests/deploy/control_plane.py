"""A real etcd, API server and controller manager, on loopback. There are no nodes."""

import json
import secrets
import ssl
import subprocess
from contextlib import ExitStack, contextmanager
from urllib.request import Request

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.deploy.support import fetch, free_ports, run
from tests.processes import eventually
from tests.support import program

_CONTROLLERS = (
    "statefulset,deployment,replicaset,serviceaccount,disruption,horizontalpodautoscaling"
)


class ControlPlane:
    def __init__(self, folder, port):
        self.folder, self._url = folder, f"https://127.0.0.1:{port}"
        self.token, self._certificate = secrets.token_hex(16), folder / "apiserver.crt"
        self.config = self.write_config(folder / "admin.json", self.token)

    def write_config(self, path, token):
        cluster = {"server": self._url, "certificate-authority": str(self._certificate)}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        path.write_text(json.dumps(config))
        return path

    def kubectl(self, *arguments, **options):
        """A warning is a failure: that is how pod security speaks of a workload's template."""
        common = ("--kubeconfig", self.config, "--cache-dir", self.folder, "--warnings-as-errors")
        return run(program("kubectl"), *common, *arguments, **options)

    def call(self, path, patch=None):
        """For polling, which would be slow with kubectl."""
        if not self._certificate.exists() or not self._certificate.stat().st_size:
            return None
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/merge-patch+json",
        }
        body, method = (json.dumps(patch).encode(), "PATCH") if patch else (None, "GET")
        tls = ssl.create_default_context(cafile=self._certificate)
        return fetch(Request(self._url + path, body, headers, method=method), tls)


@contextmanager
def control_plane(folder):
    etcd, server, manager = map(program, ("etcd", "kube-apiserver", "kube-controller-manager"))
    client_port, peer_port, port = free_ports(3)
    store, plane = f"http://127.0.0.1:{client_port}", ControlPlane(folder, port)
    (folder / "tokens").write_text(f"{plane.token},admin,admin,system:masters\n")
    (folder / "accounts.key").write_bytes(
        ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    with ExitStack() as exits, (folder / "log").open("w") as log:
        processes = []

        def start(path, flags):
            process = subprocess.Popen([path, *flags.split()], cwd=folder, stdout=log, stderr=log)
            processes.append(process)
            exits.callback(process.wait)
            exits.callback(process.kill)

        def is_ready():
            assert all(each.poll() is None for each in processes), (folder / "log").read_text()
            return plane.call("/readyz")

        start(
            etcd,
            f"""--data-dir etcd --unsafe-no-fsync --listen-client-urls {store}
            --advertise-client-urls {store} --listen-peer-urls http://127.0.0.1:{peer_port}""",
        )
        start(
            server,
            f"""--etcd-servers {store} --cert-dir . --bind-address 127.0.0.1 --secure-port {port}
            --advertise-address 127.0.0.1 --endpoint-reconciler-type none --token-auth-file tokens
            --authorization-mode RBAC --service-account-issuer test
            --service-account-key-file accounts.key
            --service-account-signing-key-file accounts.key""",
        )
        eventually(is_ready)
        start(
            manager,
            f"""--kubeconfig admin.json --secure-port 0 --leader-elect=false
            --controllers {_CONTROLLERS} --horizontal-pod-autoscaler-sync-period 1s""",
        )
        yield plane
