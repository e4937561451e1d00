"""The acceptance cases, each run by its own checker against the real command."""

import shlex
import subprocess
import sys

import pytest

from tests.support import BAYESFLEET, SHARED, needs_shared

CASES = sorted(path.parent.name for path in (SHARED / "cases").glob("*/case.json"))


@needs_shared
@pytest.mark.parametrize("case", CASES or ["absent"])
def test_case(case):
    command = [sys.executable, SHARED / "cases/check", "--command", shlex.join(BAYESFLEET), case]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
