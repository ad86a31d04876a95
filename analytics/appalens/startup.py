"""Sets up appalens's own processes, before they import the large libraries."""

import gc
import os
import signal
import sys

# Arrow and DuckDB import pandas for their first table, which takes half a second. Altair's jsonschema would
# spend two seconds on a grammar that no chart needs.
_UNUSED = ("pandas", "rfc3987_syntax")


class _Absent:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in _UNUSED:
            raise ModuleNotFoundError(f"appalens does without {name}", name=name)


def skip_unused_libraries() -> None:
    """For the command line and for workers. Never call it in a process that belongs to the user."""
    sys.meta_path.insert(0, _Absent())
    # Each batch needs the memory that the last one freed. Left alone, Arrow's allocator hands it back to the
    # system in between, and every page is faulted in again.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "5000")  # milliseconds
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def is_own_process() -> bool:
    """Whether this process is a command or a worker, and not a program of the user's."""
    return any(isinstance(finder, _Absent) for finder in sys.meta_path)


def prepare_worker() -> None:
    skip_unused_libraries()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the main process ends its workers
    gc.freeze()  # sweeping the objects that a forked worker inherits would copy their pages
    # Once glibc has freed a block this large, it keeps smaller ones for reuse, as Arrow is told to above.
    bytes(31 * 2**20)
