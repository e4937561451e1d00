"""A network with its tables: what `fit` and `load` return."""

from collections.abc import Mapping

from bayesfleet import limits
from bayesfleet.files import AnyPath
from bayesfleet.inference import Answer
from bayesfleet.inference.engine import Engine
from bayesfleet.model import FittedModel


class Network:
    """Answers questions exactly. It never changes, so threads may share it."""

    def __init__(self, fitted: FittedModel, cell_limit: int = limits.INFERENCE_CELLS) -> None:
        self.fitted, self.model = fitted, fitted.model
        self._engine = Engine(fitted, cell_limit)

    def query(self, target: str | None = None, given: Mapping[str, object] | None = None) -> Answer:
        return self._engine.query(target, given or {})

    def posteriors(self, given: Mapping[str, object] | None = None) -> dict[str, Answer]:
        observed = self.query(None, given).given
        return {name: self.query(name, given) for name in self.model.names if name not in observed}

    def save(self, path: AnyPath) -> None:
        from bayesfleet.formats import write_network

        write_network(self.fitted, path)


def load(path: AnyPath) -> Network:
    """Read a saved `.json` model or a network file."""
    from bayesfleet.formats import read_network

    return Network(read_network(path))
