"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk and release the GIL.

    No fast-math: sites and hubs must get identical floats on any processor.
    """
    return _cached(function)


def in_place(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to its arrays.

    That counting would take most of the time of kernels that call one another for every bit.
    """
    return _cached(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A kernel's helper, expanded in place so that passing arrays to it costs nothing."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def _cached(function: Function, **options: bool) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
        compiled.enable_caching()
    return cast(Function, compiled)
