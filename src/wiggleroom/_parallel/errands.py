"""What a worker is sent, what it does with it, and what it sends back."""

import io
import pickle
import traceback
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import numpy as np
from sklearn import config_context, get_config

from wiggleroom._parallel.isolation import limit_threads, own_jobs_only, recorded_warnings, replay
from wiggleroom._parallel.progress import muted


class WorkerFailure(BrokenExecutor):
    """A worker or the cluster broke. That is no model's fault, so it ends the run."""


@dataclass(eq=False)
class Reply:
    """How a task ended. Its error is a value here, so whatever a backend raises is the backend's own."""

    outcome: Any = None
    error: Exception | None = None
    warned: list[warnings.WarningMessage] = field(default_factory=list)

    def open(self) -> Any:
        """Warn, raise or return, as the task would have done in this process."""
        replay(self.warned)
        if self.error is not None:
            raise self.error
        return self.outcome


@dataclass(frozen=True)
class Errand:
    """A function, with the settings of the thread that asked for it."""

    function: Callable[[Any, Any], Any]
    one_thread: bool
    config: dict[str, Any] = field(default_factory=get_config)

    def run(self, shared: Any, task: Any) -> Reply:
        with (
            muted(),
            config_context(**self.config),
            limit_threads(self.one_thread),
            own_jobs_only(),
            recorded_warnings() as warned,
        ):
            try:
                return Reply(outcome=self.function(shared, task), warned=warned)
            except Exception as error:
                return Reply(error=error, warned=warned)

    def pack(self, tasks: Sequence[Any]) -> bytes:
        """For `run_packed`. As bytes, lambdas reach any backend, and no backend looks inside a task."""
        return dumps((self, tasks))


def run_packed(shared: Any, packed: bytes) -> bytes:
    """A pickled list of replies."""
    errand, tasks = pickle.loads(packed)
    replies = [errand.run(shared, task) for task in tasks]
    for error in (reply.error for reply in replies if reply.error is not None):
        error.add_note("In a worker:\n" + "".join(traceback.format_tb(error.__traceback__)))
    return dumps(replies)


@dataclass(frozen=True)
class Pickled:
    """Comes out of any backend's pickler as the object that `dumps` was given."""

    content: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self.content,)


def dumps(value: Any) -> bytes:
    """A pickle from which arrays and exceptions come out as they went in."""
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and not value.flags.forc:
            # NumPy would lay a view out by rows, which changes the order of sums, and so their last bit.
            return np.asarray, (value.copy(order="K"),)
        if not isinstance(value, Exception):
            return super().reducer_override(value)
        with suppress(Exception):  # One with its own constructor may come out changed, or not at all.
            if str(pickle.loads(cloudpickle.dumps(value))) == str(value):
                return NotImplemented
        return _stand_in, (type(value), str(value))


def _stand_in(kind: type[Exception], message: str) -> Exception:
    members = {"__init__": Exception.__init__, "__str__": Exception.__str__, "__module__": kind.__module__}
    return type(kind.__name__, (kind,), members)(message)
