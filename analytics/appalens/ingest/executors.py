"""Where decoding runs: in this process, on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import contextmanager

from appalens.errors import AppalensError, UsageError
from appalens.ingest.files import limits

WORTH_PROCESSES = 48 * limits.MIB  # below this, starting workers takes longer than they save
CONNECT_S = 10.0
MAX_WORKERS = 8  # by default: each takes about 150 MB

_WORKER_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # Each batch needs the memory that the last one freed. Left alone, the allocators of glibc and Arrow
    # hand it back to the system in between, and every page is faulted in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 * limits.MIB),
    "MALLOC_TRIM_THRESHOLD_": str(128 * limits.MIB),
    "MIMALLOC_PURGE_DELAY": "5000",  # milliseconds
}


@contextmanager
def executor_for(size: int, workers: int | None, scheduler: str | None) -> Iterator[Executor]:
    """An executor that suits `size` bytes of input."""
    if workers is not None and workers < 1:
        raise UsageError(f"workers cannot be {workers}; give 1 or more")
    if scheduler:
        with _cluster(scheduler) as executor:
            yield executor
    elif workers == 1 or (workers is None and size < WORTH_PROCESSES):
        with ThreadPoolExecutor(1) as executor:
            yield executor
    else:
        # Unlike the standard pool, loky's works from a notebook or a script with no __main__ guard.
        import loky

        pool = loky.ProcessPoolExecutor(
            workers or min(loky.cpu_count(), MAX_WORKERS), timeout=10, env=_WORKER_ENVIRONMENT
        )
        try:
            yield pool
        except BrokenExecutor as error:
            raise AppalensError("a worker was killed, perhaps for lack of memory; try --workers 1") from error
        finally:
            pool.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UsageError("--scheduler needs Dask; install appalens with the extra `cluster`") from None
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}; check the address") from error
    with client:
        if not client.nthreads():
            raise UsageError(f"the Dask scheduler at {address} has no workers; start some")
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise AppalensError("a file killed each worker that read it; give them more memory") from error
