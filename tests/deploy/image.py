"""Follows the Dockerfile without a container: a folder is the root, and this Python the base."""

import json
import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from tests.deploy.containers import relocate
from tests.deploy.support import DOCKER, run
from tests.support import ROOT

_FOLDERS = ("/src", "/opt/bayesfleet", "/var/lib/bayesfleet", "/tmp")
_INHERITED = re.compile(r"PIP_.*|SSL_CERT_.*|.*_CA_BUNDLE|.*_PROXY|HOME", re.IGNORECASE)


@dataclass
class Image:
    """`environment` and `settings` are as the Dockerfile has them, and `mounts` relocates them."""

    root: Path
    environment: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)

    @property
    def mounts(self):
        return {folder: self.root / folder[1:] for folder in _FOLDERS}


def base_environment(folder):
    """`python` is the interpreter under the tests' own environment, without its packages."""
    tools = folder / "bin"
    tools.mkdir(exist_ok=True)
    if not (tools / "python").exists():
        (tools / "python").symlink_to(Path(sys.executable).resolve())
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    return inherited | {"PATH": f"{tools}:{os.defpath}"}


def build(folder):
    context, stages, image = _context(folder / "context"), {}, None
    for word, rest in _instructions():
        if word == "FROM":
            if image is not None:
                stages[image.settings["FROM"].split()[-1]] = image.root.rename(
                    folder / f"stage-{len(stages)}"
                )
            image = Image(folder / "root", {"PATH": base_environment(folder)["PATH"]})
            image.root.mkdir()
        here = image.root / image.settings.get("WORKDIR", "/")[1:]
        if word == "ENV":
            pairs = shlex.split(rest.replace("$PATH", image.environment["PATH"]))
            image.environment |= dict(pair.split("=", 1) for pair in pairs)
        elif word == "COPY":
            *sources, target = rest.split()
            origin = (
                stages[sources.pop(0).removeprefix("--from=")] if "--from=" in rest else context
            )
            for source in sources:
                _copy(origin / source.lstrip("/"), here / relocate(target, image.mounts))
        elif word == "RUN":
            # Only root could give a folder away.
            script = re.sub(r"-o \d+ -g \d+", "", relocate(rest, image.mounts))
            run("sh", "-c", script, cwd=here, env=base_environment(folder) | image.environment)
        else:
            assert word in ("FROM", "WORKDIR", "USER", "VOLUME", "EXPOSE", "ENTRYPOINT", "CMD")
            image.settings[word] = json.loads(rest) if rest.startswith("[") else rest
            if word == "WORKDIR":
                (image.root / rest[1:]).mkdir(parents=True, exist_ok=True)
    shutil.rmtree(context)
    for stage in stages.values():
        shutil.rmtree(stage)
    return image


def _instructions():
    text = (DOCKER / "Dockerfile").read_text().replace("\\\n", "")
    text = text.replace("python3.11", f"python3.{sys.version_info.minor}")
    return [line.split(" ", 1) for line in text.splitlines() if line and not line.startswith("#")]


def _context(folder):
    """What .dockerignore lets through."""
    for pattern in re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        for path in ROOT.glob(pattern):
            target = folder / path.relative_to(ROOT)
            target.parent.mkdir(parents=True, exist_ok=True)
            _copy(path, target, ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def _copy(source, target, **options):
    """Files get new times, so that a cache that depended on them would be seen to miss."""
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, copy_function=shutil.copy, **options)
    else:
        shutil.copy(source, target)
