"""Compiles loops with a cache where there can be one, and tells the user why a first call is slow."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from wiggleroom._parallel.progress import announce


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """``njit(cache=True)``, but without the cache where numba finds no folder that it may write to."""
    from numba import njit

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            return njit(**options)(function)

    return decorate


def compiling(loop: Any, purpose: str) -> AbstractContextManager[object]:
    """Wrap a call of the numba function `loop`. It costs nothing once that is compiled or loaded."""
    return nullcontext() if loop.signatures else announce(f"Compiling {purpose}")
