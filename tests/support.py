"""Helpers for every part of the suite."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
BAYESFLEET = [sys.executable, "-m", "bayesfleet_services"]

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the reference networks and data are not in ../shared"
)


def program(name):
    """The path of an outside tool. Skips the test where it is not installed."""
    found = shutil.which(name) or shutil.which(name, path=ROOT / ".tools" / "bin")
    return found or pytest.skip(f"{name} is not installed")


def cli(*arguments, status=0, **options):
    """Run the real command, and check its exit status and that it gave no traceback."""
    done = subprocess.run(
        [*BAYESFLEET, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)
