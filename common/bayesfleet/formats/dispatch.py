"""Choose a format by a file's extension.

Each format is a module with some of `parse(bytes)`, `check_names(model)` and `render(fitted)`. It
is imported on first use, so a command pays only for the parser that it needs.
"""

import gzip
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Protocol, TypeAlias, runtime_checkable

from bayesfleet import limits
from bayesfleet.errors import InputError
from bayesfleet.files import AnyPath, replacing
from bayesfleet.formats.source import naming, read_bytes
from bayesfleet.model import FittedModel, Model

_FORMATS = {
    ".json": "saved",
    ".bif": "bif",
    ".xmlbif": "xmlbif",
    ".bifxml": "xmlbif",
    ".xml": "xmlbif",
    ".net": "hugin",
    ".dot": "dot",
    ".gv": "dot",
}


@runtime_checkable
class _Loaded(Protocol):
    @property
    def model(self) -> Model: ...


ModelSource: TypeAlias = AnyPath | Model | _Loaded
"""A YAML model file, a network file or a saved model; or a `Model` or a `Network`."""


def load_model(source: ModelSource) -> Model:
    """The definition alone, without any numbers."""
    if isinstance(source, Model):
        return source
    if isinstance(source, _Loaded):
        return source.model
    if not isinstance(source, str | PathLike):
        raise InputError(f"a model is a path, a Model or a Network, not {type(source).__name__}")
    if _extension(source) in _FORMATS:
        return read_network(source).model

    from bayesfleet.formats import model_file

    with naming(source):
        data = read_bytes(source, limits.YAML_BYTES)
        return model_file.parse(data, lambda name: read_network(Path(source).parent / name))


def read_network(path: AnyPath) -> FittedModel:
    """A BIF, XMLBIF or Hugin NET file, or a saved model, gzipped or not."""
    with naming(path):
        data = read_bytes(path, limits.MODEL_FILE_BYTES)
        if _extension(path) in (".yaml", ".yml"):
            raise InputError("a model file holds no probabilities; `fit` it to rows first")
        if _FORMATS.get(_extension(path), "dot") == "dot":
            raise InputError("only .json, .bif, .xmlbif and .net files hold a network")
        fitted: FittedModel = _format(path).parse(data)
        return fitted


def check_writable(model: Model, path: AnyPath) -> None:
    """Raise now, before any long work, what `write_network` would refuse."""
    target = Path(path)
    with naming(f"cannot write {target}"):
        if _extension(target) not in _FORMATS:
            raise InputError("the name must end in .json, .bif, .xmlbif, .net or .dot")
        if target.is_dir():
            raise InputError("it is a folder")
        if not target.parent.is_dir():
            raise InputError(f"there is no folder {target.parent}")
        _format(target).check_names(model)


def write_network(fitted: FittedModel, path: AnyPath) -> None:
    """Write whole or not at all, in the extension's format. A further `.gz` compresses."""
    check_writable(fitted.model, path)
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    with (
        replacing(path) as scratch,
        # A counted file's path may hold bytes that are not text. Their escapes are valid JSON.
        opener(scratch, "wt", encoding="utf-8", errors="backslashreplace", newline="\n") as file,
    ):
        file.writelines(f"{line}\n" for line in _format(path).render(fitted))


def _extension(path: AnyPath) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _format(path: AnyPath) -> ModuleType:
    return import_module(f"bayesfleet.formats.{_FORMATS[_extension(path)]}")
