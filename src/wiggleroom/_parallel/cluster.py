"""Runs tasks on a Dask cluster, which is sent each table once.

joblib's Dask backend only supplies the client. Its own dispatch scatters the data again for every batch of
refits, loses it with the worker that holds it, and ignores `n_jobs`.
"""

import operator
import pickle
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import version
from itertools import chain, cycle, islice, zip_longest
from typing import Any

from wiggleroom._parallel.backlog import Arrivals, Backlog
from wiggleroom._parallel.jobs import Batch, Job, Reply, WorkerFailure, dumps, run_packed

RESTART_SECONDS = 30  # How long a cluster that has lost all its workers gets to start another.


class Cluster:
    """The cluster's copies of the data last as long as this object. The scheduler needs nothing of ours."""

    def __init__(self, client: Any, patience: float) -> None:
        self._client = client
        self._tables: dict[int, tuple[Any, Any]] = {}
        self._copies: dict[tuple[int, str], Any] = {}
        self._wait_for_workers(patience)
        self._check_versions()

    def drain(self, backlog: Backlog, n_jobs: int, make_batch: Callable[[list[Job]], Batch]) -> Arrivals:
        """Keep each thread busy with a batch, until the backlog is empty and stays so."""
        from distributed import wait

        idle = deque(self.threads(n_jobs))
        n_threads = len(idle)
        running: dict[Any, tuple[list[Job], str]] = {}
        while backlog or running:
            while idle and (jobs := backlog.take(n_threads)):
                worker = idle.popleft()
                data = self._copy(jobs[0].shared, worker)
                future = self._submit(operator.call, data, dumps(make_batch(jobs)), worker=worker)
                running[future] = jobs, worker
            try:
                with self._client.as_current():
                    finished = wait(list(running), timeout=1, return_when="FIRST_COMPLETED").done
            except TimeoutError:
                alive = self._wait_for_workers(RESTART_SECONDS)
                # Dask strands a task that prefers a dead worker, if no other could take it at that moment.
                stranded = [future for future, (_, worker) in running.items() if worker not in alive]
                if stranded and not any(self._client.processing().values()):
                    backlog.add(job for future in stranded for job in running.pop(future)[0])
                    idle.extend(islice(cycle(alive), len(stranded)))
                yield []
                continue
            arrived: list[tuple[Job, Reply]] = []
            for future in finished:
                jobs, worker = running.pop(future)
                if (replies := self._fetch(future, worker)) is None:
                    backlog.add(jobs)
                    idle.append(self.threads(1)[0])
                else:
                    arrived += zip(jobs, pickle.loads(replies), strict=True)
                    idle.append(worker)
            yield arrived

    def _fetch(self, future: Any, worker: str) -> bytes | None:
        """None if the finished task was lost with its worker, and no other has taken it up."""
        seconds = RESTART_SECONDS
        while True:
            try:
                return future.result(timeout=seconds)
            except TimeoutError:
                if worker not in self._wait_for_workers(RESTART_SECONDS):
                    return None
                seconds *= 2

    def threads(self, n_jobs: int) -> list[str]:
        """A worker's address for each thread to use, spread over as many workers as possible."""
        workers = sorted(self._wait_for_workers(RESTART_SECONDS).items())
        turns = zip_longest(*([address] * count for address, count in workers))
        threads = [address for address in chain.from_iterable(turns) if address]
        return threads[: n_jobs if n_jobs > 0 else max(len(threads) + 1 + n_jobs, 1)]

    def _copy(self, shared: Any, worker: str) -> Any:
        """`run_packed` with the data filled in, as this worker's own result: Dask drops idle replicas."""
        key = id(shared)
        if key not in self._tables:
            # Unlike scattered data, a task stays with the scheduler, which runs it again if its worker dies.
            table = self._submit(bytes, dumps(partial(run_packed, shared)))
            self._tables[key] = shared, table  # While `shared` lives, nothing else gets its id.
        if (key, worker) not in self._copies:
            self._copies[key, worker] = self._submit(pickle.loads, self._tables[key][1], worker=worker)
        return self._copies[key, worker]

    def _submit(self, function: Any, *arguments: Any, worker: str | None = None) -> Any:
        import dask

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
            return self._client.submit(
                function, *arguments, pure=False, workers=worker, allow_other_workers=worker is not None
            )

    def _wait_for_workers(self, patience: float) -> dict[str, int]:
        """Each worker's threads."""
        deadline, demand = time.monotonic() + patience, None
        while not (workers := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise WorkerFailure(
                    f"The cluster has had no workers for {patience:g} seconds. "
                    f"Start one with: dask worker {self._client.scheduler.address}"
                )
            demand = demand or self._client.submit(int, pure=False)  # An adaptive cluster waits for a task.
            time.sleep(0.2)
        return workers

    def _check_versions(self) -> None:
        def versions() -> str:  # A local function is sent whole, so it runs where wiggleroom is missing.
            package = import_module("wiggleroom")
            return f"wiggleroom {package.__version__} and scikit-learn {version('scikit-learn')}"

        ours = versions()
        for worker, theirs in self._client.run(versions, on_error="return").items():
            if isinstance(theirs, ImportError):
                raise WorkerFailure(f"The worker at {worker} needs {ours} installed: {theirs}.")
            if isinstance(theirs, str) and theirs != ours:
                raise WorkerFailure(f"The worker at {worker} has {theirs}. Install {ours} there, as here.")
