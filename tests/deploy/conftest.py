import secrets
from contextlib import closing

import pytest

from tests.deploy.control_plane import control_plane
from tests.deploy.kubelet import Kubelet
from tests.support import cli


@pytest.fixture(scope="package")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("control-plane")) as started:
        yield started


@pytest.fixture
def kubelet(plane, tmp_path):
    """For a namespace that no other test has."""
    with closing(Kubelet(plane, tmp_path, f"fleet-{secrets.token_hex(4)}")) as made:
        yield made


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deploy") / "keys"
    cli("keys", folder, "--site", "worker-*", "--topic", "rows")
    return folder
