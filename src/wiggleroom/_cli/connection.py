"""The connection that `--scheduler` opens."""

import asyncio
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from wiggleroom._core.options import import_extra
from wiggleroom._parallel.cluster import RESTART_SECONDS, Cluster
from wiggleroom._parallel.jobs import WorkerFailure

CONNECT_SECONDS = 4
_ADDRESS = re.compile(r"((tcp|tls|ws|wss)://)?([\w.-]+|\[[\w:.%]+\]):(?P<port>[0-9]{1,5})")


@contextmanager
def connect(address: str) -> Iterator[None]:
    """Check the cluster at `address`, and run the block's refits on it."""
    distributed = import_extra("distributed", extra="dask", purpose="--scheduler")
    logging.disable()  # Dask logs tracebacks of what it also raises, even as the process exits.
    match = _ADDRESS.fullmatch(address)
    if match is None or not 0 < int(match["port"]) < 2**16:
        raise ValueError(f"--scheduler must be an address such as tcp://HOST:8786; got {address!r}.")
    try:
        asyncio.run(asyncio.wait_for(_greet(address), CONNECT_SECONDS))
        client = distributed.Client(address, timeout=2 * CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # Whatever else listens there may answer anything.
        raise ConnectionError(
            f"Cannot reach a Dask scheduler at {address}. Use the address that `dask scheduler` printed."
        ) from error
    with client:
        try:
            Cluster(client, CONNECT_SECONDS)
        except WorkerFailure as failure:
            raise ConnectionError(failure) from None
        with parallel_config(backend="dask", client=client, wait_for_workers_timeout=RESTART_SECONDS):
            yield


async def _greet(address: str) -> None:
    """A client's own timeout does not cover a port that accepts and stays silent, as a dashboard's does."""
    from distributed import Security, rpc

    async with rpc(address, connection_args=Security().get_connection_args("client")) as peer:
        if (kind := (await peer.identity())["type"]) != "Scheduler":
            raise ConnectionError(f"A {kind} answered.")
