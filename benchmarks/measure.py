"""Runs a whole command, and takes its wall time and the peak memory of all its processes together."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

APPALENS = Path(sys.executable).with_name("appalens")
POLL_S = 0.05


class Ratio(NamedTuple):
    name: str
    value: float


@dataclass(frozen=True)
class Job:
    label: str
    command: Sequence[object]
    makes: Path | None = None  # a file or folder that is removed before each run
    reads: Path | None = None  # a file or folder that is put in the page cache before each run
    starts_from: Path | None = None  # a store that is copied to `makes` before each run
    exit_code: int = 0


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
    (run,) = interleaved(Job(label, command), rounds=repeats)
    return run


def interleaved(*jobs: Job, rounds: int = 3) -> list[Run]:
    """Each job's run of median time. The jobs take turns, so a slow spell of the machine hits them all."""
    by_round = [[_once(job) for job in jobs] for _ in range(rounds)]
    medians = []
    for job, runs in zip(jobs, zip(*by_round, strict=True), strict=True):
        run = sorted(runs, key=lambda run: run.seconds)[rounds // 2]
        print(f"| {job.label} | {run.seconds:.2f} | {run.peak_bytes / 1e9:.2f} |", flush=True)
        medians.append(run)
    return medians


def require(holds: bool, what: str) -> None:
    if not holds:
        sys.exit(f"wrong answer: {what}")


def _once(job: Job) -> Run:
    if job.makes is not None:
        _remove(job.makes)
        if job.starts_from is not None:
            shutil.copy(job.starts_from, job.makes)
            os.sync()  # or the command's first commit would wait for the copy to reach the disk
    if job.reads is not None:
        _cache(job.reads)
    command = [str(word) for word in job.command]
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
    if process.returncode != job.exit_code:
        sys.exit(f"{' '.join(command)} failed:\n{errors}")
    return Run(seconds, peak, output)


def _cache(path: Path) -> None:
    """Some machines drop idle pages within minutes, so once for all the runs is not enough."""
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("rb") as stream, Path(os.devnull).open("wb") as nowhere:
                shutil.copyfileobj(stream, nowhere)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
