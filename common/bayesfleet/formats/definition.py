"""A model as self-contained JSON. It travels to workers, and is the core of the saved model."""

import json
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from bayesfleet import limits
from bayesfleet.errors import InputError
from bayesfleet.formats.document import FORMAT, Schema, read_document
from bayesfleet.formats.source import naming
from bayesfleet.formats.tables import checked_table
from bayesfleet.model import (
    DEFAULT_MISSING,
    BDeu,
    Dirichlet,
    Expert,
    Forgetting,
    Model,
    Prior,
    Variable,
)

# A length makes pydantic look inside the text, and so refuse half a surrogate pair.
Name = Annotated[str, Field(max_length=limits.LINE_BYTES)]


class VariableSchema(Schema):
    states: list[Name]
    parents: list[str] = Field(default_factory=list)
    cuts: list[float] | None = None
    other: bool = False


class _Beliefs(Schema):
    family: list[str] = Field(min_length=1)
    table: list[float]


class _Prior(Schema):
    dirichlet: float | None = None
    bdeu: float | None = None
    rows: float | None = None
    beliefs: list[_Beliefs] = Field(default_factory=list)


class _Forget(Schema):
    half_life: float
    time: str | None = None


class SettingsSchema(Schema):
    class_name: str | None = Field(None, alias="class")
    prior: _Prior | None = None
    missing: list[str] = Field(default_factory=lambda: list(DEFAULT_MISSING))
    weight: str | None = None
    forget: _Forget | None = None


class _Definition(SettingsSchema):
    variables: dict[Name, VariableSchema]


def to_json(model: Model) -> str:
    """Equal models give equal text, so it can be compared or hashed.

    >>> model = Model((Variable.binned("delay", [15]),), prior=BDeu(10))
    >>> from_json(to_json(model)) == model
    True
    """
    return json.dumps(describe(model), separators=(",", ":"), allow_nan=False)


def from_json(text: str) -> Model:
    with naming("the model's definition"):
        definition = read_document(text, _Definition)
        return build(definition, dict(definition.variables))


def describe(model: Model) -> dict[str, Any]:
    forget = model.forget
    return {
        "format": FORMAT,
        "class": model.class_name,
        "prior": _describe_prior(model.prior),
        "missing": model.missing,
        "weight": model.weight_column,
        "forget": forget and {"half_life": float(forget.half_life), "time": forget.time_column},
        "variables": {each.name: _describe_variable(each, model) for each in model.variables},
    }


def _describe_variable(variable: Variable, model: Model) -> dict[str, Any]:
    described: dict[str, Any] = {"states": variable.states, "parents": model.parents[variable.name]}
    if variable.cuts is not None:
        described["cuts"] = [cut + 0.0 for cut in variable.cuts]
    if variable.has_other:
        described["other"] = True
    return described


def _describe_prior(prior: Prior) -> dict[str, Any]:
    if isinstance(prior, Dirichlet):
        return {"dirichlet": prior.pseudocount + 0.0}
    if isinstance(prior, BDeu):
        return {"bdeu": prior.rows + 0.0}
    beliefs = [{"family": names, "table": prior.tables[names]} for names in sorted(prior.tables)]
    return {"rows": prior.rows + 0.0, "beliefs": beliefs}


def build(settings: SettingsSchema, described: dict[str, VariableSchema]) -> Model:
    variables = {
        name: Variable(
            name, tuple(each.states), None if each.cuts is None else tuple(each.cuts), each.other
        )
        for name, each in described.items()
    }
    forget = settings.forget
    return Model(
        tuple(variables.values()),
        {name: tuple(each.parents) for name, each in described.items()},
        settings.class_name,
        _build_prior(settings.prior, variables) if settings.prior else Dirichlet(),
        tuple(settings.missing),
        settings.weight,
        Forgetting(forget.half_life, forget.time) if forget else None,
    )


def _build_prior(prior: _Prior, variables: dict[str, Variable]) -> Prior:
    match prior.dirichlet, prior.bdeu, prior.rows:
        case float(pseudocount), None, None:
            return Dirichlet(pseudocount)
        case None, float(rows), None:
            return BDeu(rows)
        case None, None, float(rows):
            with naming("the prior"):
                return Expert(rows, dict(_beliefs(each, variables) for each in prior.beliefs))
    raise InputError('the prior needs one of "dirichlet", "bdeu" and "rows"')


def _beliefs(
    beliefs: _Beliefs, variables: dict[str, Variable]
) -> tuple[tuple[str, ...], tuple[float, ...]]:
    if unknown := [name for name in beliefs.family if name not in variables]:
        raise InputError(f"variable {unknown[0]!r} is not declared")
    table = checked_table(np.array(beliefs.table), [variables[name] for name in beliefs.family])
    return tuple(beliefs.family), tuple(table.tolist())
