"""Carry out a plan: quickly in plain numbers, or in logarithms where those underflow."""

from collections.abc import Iterable, Sequence
from string import ascii_letters
from typing import TypeAlias

import numpy as np

from bayesfleet.arrays import Floats
from bayesfleet.inference.plan import ROWS, Plan

TRUSTED = 1e-200
"""Every factor holds probabilities, so all that underflow can lose is far below such a total."""

_LOOPED_CELLS = 6_000
_LOOPED_FACTORS = 30

Factor: TypeAlias = tuple[Floats, str]


def eliminate(plan: Plan, given: Iterable[Floats], rows: int = 1) -> Floats:
    """The plan's answer. Trust it only where it sums to `TRUSTED` or more."""
    values, scopes = dict(enumerate(given)), plan.scopes
    for made, (bucket, summed, cells) in plan.steps.items():
        result = scopes[made]
        if cells * rows <= _LOOPED_CELLS and len(bucket) <= _LOOPED_FACTORS:
            terms = ",".join([scopes[factor] for factor in bucket])
            values[made] = np.einsum(_spell(terms, summed, result), *map(values.pop, bucket))
        else:
            values[made] = _contract([(values.pop(f), scopes[f]) for f in bucket], summed, result)
    return values[made]


def eliminate_logs(plan: Plan, given: Iterable[Floats]) -> Floats:
    """The logarithm of the plan's answer, from the logarithms of its factors."""
    values, scopes = dict(enumerate(given)), plan.scopes
    for made, (bucket, summed, _) in plan.steps.items():
        factors = [(values.pop(factor), scopes[factor]) for factor in bucket]
        product, _ = _fold(np.add, factors, summed + scopes[made])
        values[made] = log_sum(product, axes=len(summed))
    return values[made]


def logarithm(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(values)


def log_sum(logs: Floats, axes: int = 1) -> Floats:
    """ln Σ exp over the leading axes."""
    leading = tuple(range(axes))
    peak = np.maximum(logs.max(leading), np.finfo(float).min)
    shifted = np.asarray(logs - peak)
    result: Floats = peak + logarithm(np.exp(shifted, out=shifted).sum(leading))
    return result


def _spell(terms: str, summed: str, result: str) -> str:
    axes = summed + result
    return f"{terms}->{result}".translate(str.maketrans(axes, ascii_letters[: len(axes)]))


def _contract(factors: list[Factor], summed: str, result: str) -> Floats:
    """Multiply the smaller factors, then meet the largest without building the whole product."""
    factors.sort(key=lambda factor: factor[0].size)
    if len(factors) > 2:
        factors = [_fold(np.multiply, factors[:-1], summed + result), factors[-1]]
    spelling = _spell(",".join(scope for _, scope in factors), summed, result)
    by_matrices = len(factors) == 2 and bool(summed) and ROWS not in result
    values: Floats = np.einsum(spelling, *(table for table, _ in factors), optimize=by_matrices)
    return values


def _fold(times: np.ufunc, factors: Sequence[Factor], order: str) -> Factor:
    """The factors' product, with its axes in the given order."""
    present = set("".join(scope for _, scope in factors))
    axes = "".join(axis for axis in order if axis in present)
    product = None
    for values, scope in factors:
        if scope != axes:
            values = values.transpose([scope.index(axis) for axis in axes if axis in scope])
            values = values[tuple(slice(None) if axis in scope else None for axis in axes)]
        product = values if product is None else times(product, values)
    assert product is not None
    return product, axes
