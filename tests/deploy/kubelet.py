"""Runs a namespace's pods as local processes, from nothing but what the API server holds."""

import base64
import json
import os
import re
import ssl
import sys
import time

from tests.deploy.containers import Container, Network, relocate
from tests.deploy.support import DOCKER, fetch
from tests.processes import eventually
from tests.support import BAYESFLEET, program

_MOST_PODS = 8
_POLL_SECONDS = 0.2


class Kubelet:
    """`edits` maps a mounted file's name to a function that changes its text."""

    def __init__(self, plane, folder, namespace):
        self.plane, self.folder, self.namespace = plane, folder, namespace
        self.network, self.edits = Network(), {}
        self.containers, self._uids, self._ready = {}, {}, set()

    def kubectl(self, *arguments, **options):
        return self.plane.kubectl("--namespace", self.namespace, *arguments, **options)

    def apply(self, manifests, secrets=""):
        self.kubectl("apply", "--filename", "-", input=self.network.with_free_ports(manifests))
        if secrets:
            self.kubectl("apply", "--filename", "-", input=secrets)

    def get(self, kind, api="api/v1"):
        listed = json.loads(self.plane.call(f"/{api}/namespaces/{self.namespace}/{kind}"))
        return {item["metadata"]["name"]: item for item in listed["items"]}

    def scale(self, name, replicas):
        self.kubectl("scale", "statefulset", name, "--replicas", replicas)

    def settle(self):
        """Start and stop processes until every StatefulSet is up to date and ready."""

        def is_settled():
            time.sleep(_POLL_SECONDS)
            sets = self.get("statefulsets", "apis/apps/v1").values()
            pods = self._sync(sets)
            return all(map(_is_rolled_out, sets)) and self._ready >= {_uid(pod) for pod in pods}

        eventually(is_settled, 240)

    def mount(self, pod, volume):
        return self.folder / pod / volume

    def close(self):
        for container in self.containers.values():
            container.kill()

    def _sync(self, sets):
        self._name_hosts(sets)
        pods = [pod for pod in self.get("pods").values() if "hostname" in pod["spec"]]
        for uid in self._uids.keys() - map(_uid, pods):
            self.containers.pop(self._uids.pop(uid)).stop()
        for pod in pods:
            name = pod["metadata"]["name"]
            if _uid(pod) not in self._uids:
                self._uids[_uid(pod)], self.containers[name] = name, self._start(pod)
            self.containers[name].check()
            if _uid(pod) not in self._ready and self._passes_probes(pod):
                self._ready.add(_uid(pod))
                self._report_ready(name)
        return pods

    def _name_hosts(self, sets):
        """A pod has a name under a headless Service that selects it. Others front one pod."""
        for name, service in self.get("services").items():
            for found in sets:
                labels = found["spec"]["template"]["metadata"]["labels"]
                if service["spec"]["selector"].items() <= labels.items():
                    pods = [f"{found['metadata']['name']}-{n}" for n in range(_MOST_PODS)]
                    if service["spec"]["clusterIP"] != "None":
                        self.network.add(pods[0], name)
                    elif found["spec"]["serviceName"] == name:
                        for pod in pods:
                            self.network.add(pod, f"{pod}.{name}")

    def _start(self, pod):
        name, (container,) = pod["metadata"]["name"], pod["spec"]["containers"]
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        mounts = {
            mount["mountPath"]: self._fill(name, volumes[mount["name"]])
            for mount in container["volumeMounts"]
        }
        variables = dict(self._variables(pod, container))

        def localise(text):
            text = re.sub(r"\$\((\w+)\)", lambda variable: variables[variable[1]], text)
            return self.network.resolve(relocate(text, mounts), self.network.add(name))

        for path in (path for folder in mounts.values() for path in folder.iterdir()):
            if path.name in self.edits:
                path.write_text(localise(self.edits[path.name](path.read_text())))
        command = [*_entrypoint(container), *map(localise, container["args"])]
        environment = os.environ | {key: localise(value) for key, value in variables.items()}
        environment["PYTHONPATH"] = str(DOCKER)
        grace = pod["spec"]["terminationGracePeriodSeconds"]
        return Container(command, environment, self.folder / f"{name}.log", grace)

    def _fill(self, pod, volume):
        """Only a claim keeps what the pod before had."""
        folder = self.mount(pod, volume["name"])
        if "persistentVolumeClaim" in volume:
            claim = self.get("persistentvolumeclaims")[volume["persistentVolumeClaim"]["claimName"]]
            assert "ownerReferences" not in claim["metadata"], "it would go with its owner"
            folder = self.folder / _uid(claim)
        elif folder.exists():
            folder.rename(self.folder / f"discarded-{time.monotonic_ns()}")
        folder.mkdir(parents=True, exist_ok=True)
        files = {}
        if "configMap" in volume:
            files = self._data("configmaps", volume["configMap"])
        elif "secret" in volume:
            files = self._data("secrets", {"name": volume["secret"]["secretName"]})
        for name, text in files.items():
            (folder / name).write_text(text)
        return folder

    def _data(self, kind, reference):
        found = self.get(kind)
        if reference.get("optional") and reference["name"] not in found:
            return {}
        data = found[reference["name"]]["data"]
        if kind == "secrets":
            return {key: base64.b64decode(value).decode() for key, value in data.items()}
        return data

    def _variables(self, pod, container):
        for source in container.get("envFrom", []):
            kind, key = (
                ("secrets", "secretRef")
                if "secretRef" in source
                else ("configmaps", "configMapRef")
            )
            for name, value in self._data(kind, source[key]).items():
                yield source.get("prefix", "") + name, value
        fields = {
            f"metadata.labels['{key}']": value for key, value in pod["metadata"]["labels"].items()
        }
        fields["metadata.name"] = pod["metadata"]["name"]
        for variable in container.get("env", []):
            value = variable.get("value") or fields[variable["valueFrom"]["fieldRef"]["fieldPath"]]
            yield variable["name"], value

    def _passes_probes(self, pod):
        (container,), host = pod["spec"]["containers"], self.network.add(pod["metadata"]["name"])
        ports = {port["name"]: port["containerPort"] for port in container.get("ports", [])}
        kinds = ("startupProbe", "livenessProbe", "readinessProbe")
        probes = [container[kind]["httpGet"] for kind in kinds if kind in container]
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE  # As in a real kubelet.
        return all(
            fetch(f"{probe['scheme'].lower()}://{host}:{ports[probe['port']]}{probe['path']}", tls)
            for probe in probes
        )

    def _report_ready(self, name):
        ready = {"type": "Ready", "status": "True"}
        status = {"phase": "Running", "podIP": self.network.add(name), "conditions": [ready]}
        path = f"/api/v1/namespaces/{self.namespace}/pods/{name}/status"
        assert self.plane.call(path, {"status": status})


def _entrypoint(container):
    image = container["image"].partition(":")[0]
    if "command" in container:
        return [sys.executable if word == "python" else word for word in container["command"]]
    return BAYESFLEET if image == "bayesfleet" else [program(image.rpartition("/")[2])]


def _uid(found):
    return found["metadata"]["uid"]


def _is_rolled_out(found):
    status, wanted = found["status"], found["spec"]["replicas"]
    counts = {status.get(key, 0) for key in ("replicas", "readyReplicas", "updatedReplicas")}
    return status.get("observedGeneration") == found["metadata"]["generation"] and counts == {
        wanted
    }
