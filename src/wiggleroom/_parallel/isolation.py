"""Keeps a fit apart from what its whole process shares: warnings, thread pools and joblib's backend."""

import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

from joblib import parallel_config
from joblib.parallel import get_active_backend
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_records: dict[int, list[list[warnings.WarningMessage]]] = {}  # Each thread's open ones, innermost last.
_restore = ExitStack()
_SHOWN: dict[Any, Any] = {}  # Lets Python show each of a model's other warnings once, not once a refit.


@contextmanager
def recorded_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """This thread's warnings, among which is every convergence warning.

    `catch_warnings(record=True)` swaps globals. With fits on several threads it would blame one model for
    another's warning, and could leave the process deaf. Here the first thread in swaps them, and the last
    one out puts them back.
    """
    thread = threading.get_ident()
    record: list[warnings.WarningMessage] = []
    with _lock:
        if not _records:
            _restore.enter_context(warnings.catch_warnings())
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.showwarning = _record
        _records.setdefault(thread, []).append(record)
    try:
        yield record
    finally:
        with _lock:
            _records[thread].pop()
            if not _records[thread]:
                del _records[thread]
            if not _records:
                _restore.close()


def replay(record: Iterable[warnings.WarningMessage]) -> None:
    """Issue recorded warnings, through the filters that hold here and now."""
    for warning in record:
        warnings.warn_explicit(
            warning.message, warning.category, warning.filename, warning.lineno, registry=_SHOWN
        )


@contextmanager
def limit_threads(one_thread: bool) -> Iterator[None]:
    """Keep BLAS and OpenMP to one thread, or leave them as they are. Either way, they end as they began."""
    with _thread_pools().limit(limits=1 if one_thread else None):
        yield


@contextmanager
def own_jobs_only() -> Iterator[None]:
    """Let a model's own `n_jobs` decide, as it does in a worker, and not an enclosing `parallel_config`.

    Otherwise every forest and `ColumnTransformer` would send its rows to the cluster, each time.
    """
    backend, n_jobs = get_active_backend()
    is_shared = hasattr(backend, "client") or (n_jobs or backend.default_n_jobs) != 1
    with parallel_config(backend="threading", n_jobs=1) if is_shared else nullcontext():
        yield


def _record(*arguments: Any, **keywords: Any) -> None:
    stacks = dict(_records)
    own = stacks.get(threading.get_ident())
    for stack in [own] if own else stacks.values():  # A thread that a model started may be any model's.
        for record in stack[-1:]:
            record.append(warnings.WarningMessage(*arguments, **keywords))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # Looking for the libraries takes longer than a small fit.
