"""The ways in which this package hands a function to Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, fastmath: set[str] | bool = False) -> Function:
    """Compile on first use, with strict IEEE arithmetic, and keep the machine code on disk."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, njit(function, cache=True, fastmath=fastmath, **options))
    except RuntimeError:  # Numba found no folder that it may write to.
        return cast(Function, njit(function, fastmath=fastmath, **options))


def reordered(function: Function) -> Function:
    """As `compiled`, but sums may be reordered. Never for what a certificate relies on."""
    return compiled(function, {"reassoc", "contract", "nsz"})


def inlined(function: Function) -> Function:
    """Plain Python when Python calls it, and part of any compiled function that calls it."""
    options = {"forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(Function, register_jitable(**options)(function))
