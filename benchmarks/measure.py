"""Runs a whole command, and takes its wall time and the peak memory of all its processes together."""

from __future__ import annotations

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

POLL_S = 0.05


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    output: str

    @property
    def answer(self) -> Any:
        return json.loads(self.output)


def measure(label: str, *command: object, repeats: int = 1) -> Run:
    """The run of median time. Its line is printed at once."""
    runs = sorted((_once([str(word) for word in command]) for _ in range(repeats)), key=lambda r: r.seconds)
    run = runs[len(runs) // 2]
    print(f"| {label} | {run.seconds:.2f} | {run.peak_bytes / 1e9:.2f} |", flush=True)
    return run


def _once(command: list[str]) -> Run:
    peak, ended = 0, threading.Event()

    def watch(process: psutil.Process) -> None:
        nonlocal peak
        while not ended.wait(POLL_S):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))

    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        threading.Thread(target=watch, args=[psutil.Process(process.pid)], daemon=True).start()
        output, errors = process.communicate()
    seconds = time.perf_counter() - started
    ended.set()
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{errors}")
    return Run(seconds, peak, output)
