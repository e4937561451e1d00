"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk and release the GIL.

    No fast-math: sites and hubs must get identical floats on any processor.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A kernel's helper, expanded in place so that passing arrays to it costs nothing."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))
