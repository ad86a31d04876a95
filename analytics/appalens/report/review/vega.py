"""The script that draws charts in a page. Bundling it takes seconds, so the user's cache keeps it."""

from __future__ import annotations

import os
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

# In a process of its own, as vl-convert holds the interpreter's lock while it works.
_PROGRAM = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


@cache
def prepare() -> Future[str]:
    """Start to get the script and to import Altair, while the review runs its queries."""
    threads = ThreadPoolExecutor(2)
    threads.submit(import_module, "altair")
    found = threads.submit(script)
    threads.shutdown(wait=False)
    return found


def script() -> str:
    from platformdirs import user_cache_path

    kept = user_cache_path("appalens", appauthor=False) / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return kept.read_bytes().decode()
    bundle = subprocess.check_output([sys.executable, "-P", "-c", _PROGRAM])
    with suppress(OSError):  # with no cache to write to, each review bundles it again
        _write_whole(kept, bundle)
    return bundle.decode()


def _write_whole(path: Path, content: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}.part")
    partial.write_bytes(content)
    partial.replace(path)
