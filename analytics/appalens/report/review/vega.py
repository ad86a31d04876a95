"""The script that draws charts in a page. Making it takes seconds, which a review spends on its queries."""

from __future__ import annotations

import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from importlib import import_module

# In a process of its own, as vl-convert holds the interpreter's lock while it works.
_PROGRAM = "import sys, vl_convert; sys.stdout.buffer.write(vl_convert.javascript_bundle().encode())"


@cache
def prepare() -> Future[str]:
    """Start to bundle Vega and to import Altair. The result is the script."""
    threads = ThreadPoolExecutor(2)
    threads.submit(import_module, "altair")
    script = threads.submit(lambda: subprocess.check_output([sys.executable, "-P", "-c", _PROGRAM]).decode())
    threads.shutdown(wait=False)
    return script
