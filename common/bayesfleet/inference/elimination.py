"""Carry out a plan, in plain numbers or in logarithms."""

from collections.abc import Sequence

import numpy as np

from bayesfleet.arrays import Floats
from bayesfleet.inference.plan import Plan, Scope

# Every factor is a probability, so underflow loses under 1e-300 in all. A total above this is sound.
TRUSTED = 1e-200


def eliminate(plan: Plan, given: Sequence[Floats]) -> Floats:
    factors = list(given)
    for bucket, variables in plan.steps:
        factors.append(
            _product(np.multiply, [(factors[f], plan.scopes[f]) for f in bucket], variables).sum(
                axis=0
            )
        )
    result = np.ones(1)
    for factor in plan.leftovers:
        result = result * factors[factor]
    return result


def eliminate_logs(plan: Plan, given: Sequence[Floats]) -> Floats:
    with np.errstate(divide="ignore"):
        factors = [np.log(factor) for factor in given]
    for bucket, variables in plan.steps:
        factors.append(
            np.logaddexp.reduce(
                _product(np.add, [(factors[f], plan.scopes[f]) for f in bucket], variables), axis=0
            )
        )
    result = np.zeros(1)
    for factor in plan.leftovers:
        result = result + factors[factor]
    return result


def _product(times: np.ufunc, factors: list[tuple[Floats, Scope]], variables: list[int]) -> Floats:
    product = None
    for values, scope in factors:
        aligned = values.transpose([scope.index(v) for v in variables if v in scope])[
            tuple(slice(None) if v in scope else None for v in variables)
        ]
        product = aligned if product is None else times(product, aligned)
    return product
