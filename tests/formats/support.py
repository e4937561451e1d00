"""Models and helpers for the format tests."""

import numpy as np
import pytest

from bayesfleet import InputError
from bayesfleet.formats import load_model
from bayesfleet.model import FittedModel, Model, Variable

MODEL_FILE = """\
variables:
  carrier: {states: [AA, DL, UA], other: rest}
  delay: {cuts: [0, 15, 60]}
  distance: {bins: 5, range: [0, 5000]}
  late: {states: [no, yes]}
parents:
  late: [carrier, delay]
class: late
prior: {bdeu: 10}
missing: ["", NA]
weight: n
forget: {half_life: 30d, time: when}
"""


def written(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def refusal(path):
    """The message with which a file is refused. It always starts with the file's name."""
    with pytest.raises(InputError) as caught:
        load_model(path)
    assert str(caught.value).startswith(str(path))
    return str(caught.value)


def random_network(name="a", states=("x", "y", "z"), seed=0):
    """Uneven sizes, and parents out of their declared order, show up any mixed-up axis."""
    variables = (
        Variable("child", ("no", "yes")),
        Variable(name, states),
        Variable.binned("size", [-1.5, 1e-7, 20]),
    )
    model = Model(variables, {"child": ("size", name), "size": (name,)})
    cells = np.random.default_rng(seed).random(model.layout.size) ** 4
    return FittedModel(model, model.layout.normalise(cells))


def table(fitted, name):
    return fitted.model.layout.table(fitted.probabilities, fitted.model.index(name))
