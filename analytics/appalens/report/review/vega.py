"""The script that draws charts in a page. Bundling it takes seconds, so the user's cache keeps it."""

from __future__ import annotations

import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from importlib import import_module
from importlib.metadata import version

from appalens import user_cache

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
    return user_cache.kept(f"vega-{version('vl-convert-python')}", _bundled).decode()


def _bundled() -> bytes:
    return subprocess.check_output([sys.executable, "-P", "-c", _PROGRAM])
