"""Tells the user why the first call of a compiled loop is slow."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from wiggleroom._parallel.progress import announce


def compiling(loop: Any, purpose: str) -> AbstractContextManager[object]:
    """Wrap a call of the numba function `loop`. It costs nothing once that is compiled or loaded."""
    return nullcontext() if loop.signatures else announce(f"Compiling {purpose}")
