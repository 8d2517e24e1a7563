"""The one place where refits are run: in order, on this machine's cores, or on a cluster."""

import os
import pickle
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from wiggleroom._parallel.cluster import Cluster
from wiggleroom._parallel.errands import Errand, Pickled, Reply, WorkerFailure, dumps, run_packed
from wiggleroom._parallel.isolation import limit_threads, own_jobs_only
from wiggleroom._parallel.orphans import end_with_parent
from wiggleroom._parallel.progress import Step, announce

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# Larger arrays are mapped into the workers' memory. A frame may be an array a column, so joblib's megabyte
# would pipe all of 100,000 rows to every task.
MAX_PIPED_BYTES = 100_000
MAX_SMALL_TABLE_BYTES = 2_000_000  # Such a table is piped whole, in a form that keeps results bit for bit.


@dataclass(frozen=True)
class Runner:
    """Runs independent tasks. A task draws from its own seed, so results do not depend on `n_jobs`.

    Attributes
    ----------
    one_thread
        Keep BLAS and OpenMP to one thread. On a small table, threads only wait for each other.
    """

    n_jobs: int | None = None
    progress: bool = False
    one_thread: bool = False
    pre_dispatch: int | str = "2*n_jobs"
    _clusters: dict[Any, Cluster] = field(default_factory=dict, repr=False, compare=False)

    def map(
        self,
        function: Callable[[Shared, Task], Outcome],
        shared: Shared,
        tasks: Sequence[Task],
        label: str,
    ) -> list[Outcome]:
        """``function(shared, task)`` for each task, in order. Put the data in `shared`, and keep tasks small.

        A task's exception is raised as it came. If a worker breaks instead, `WorkerFailure` is.
        """
        if not tasks:
            return []
        backend, configured = get_active_backend()
        n_jobs = self.n_jobs or configured or backend.default_n_jobs
        on_cluster = hasattr(backend, "client")  # Even a lone task goes there: this machine may be too small.
        with announce(label, len(tasks), show=self.progress) as step, limit_threads(self.one_thread):
            if not on_cluster and (len(tasks) == 1 or effective_n_jobs(n_jobs) == 1):
                return _in_order(function, shared, tasks, step)
            errand, replies = Errand(function, self.one_thread), {}
            with _blaming_workers("The cluster" if on_cluster else "A worker"):
                if on_cluster:
                    arrivals = self._cluster(backend).run(errand, shared, tasks, n_jobs)
                else:
                    arrivals = enumerate(self._on_cores(errand, shared, tasks, backend, n_jobs))
                for position, reply in arrivals:
                    replies[position] = reply
                    step.done += 1
        return [replies[position].open() for position in range(len(tasks))]

    def _cluster(self, backend: Any) -> Cluster:
        if backend.client not in self._clusters:
            self._clusters[backend.client] = Cluster(backend.client, backend.wait_for_workers_timeout)
        return self._clusters[backend.client]

    def _on_cores(
        self, errand: Errand, shared: Any, tasks: Sequence[Any], backend: Any, n_jobs: int
    ) -> Iterator[Reply]:
        streams = backend.supports_return_generator
        parallel = Parallel(
            n_jobs=n_jobs,
            pre_dispatch=self.pre_dispatch,
            return_as="generator" if streams else "list",
            max_nbytes=MAX_PIPED_BYTES,
            mmap_mode="c",  # Copy on write: compiled code often refuses a read-only array.
            initializer=end_with_parent,
            initargs=(os.getpid(),),
        )
        if getattr(backend, "uses_threads", False):
            yield from parallel(delayed(errand.run)(shared, task) for task in tasks)
            return
        if self.one_thread and len(content := dumps(shared)) <= MAX_SMALL_TABLE_BYTES:
            shared = Pickled(content)
        with _ctrl_c_held_back(streams):  # A generator is returned as soon as the workers have started.
            packed = parallel(delayed(run_packed)(shared, errand.pack([task])) for task in tasks)
        for replies in packed:
            yield from pickle.loads(replies)


def _in_order(
    function: Callable[[Any, Any], Any], shared: Any, tasks: Sequence[Any], step: Step
) -> list[Any]:
    outcomes = []
    with own_jobs_only():
        for task in tasks:
            outcomes.append(function(shared, task))
            step.done += 1
    return outcomes


@contextmanager
def _blaming_workers(culprit: str) -> Iterator[None]:
    try:
        yield
    except WorkerFailure:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())
        raise WorkerFailure(f"{culprit} failed. {type(error).__name__}: {cause}") from error


@contextmanager
def _ctrl_c_held_back(hold: bool) -> Iterator[None]:
    """Processes started here never hear Ctrl-C, so they print no traceback. This one stops them."""
    if not hold or not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # Starting it would let the signal through again.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
