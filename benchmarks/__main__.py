"""Makes simulated data, runs appalens and its peers on it in turn, checks the answers, and prints ratios."""

from __future__ import annotations

import argparse
import compileall
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import appalens
from benchmarks import event_log, large, machines, policies, small_loads, transcripts
from benchmarks.measure import APPALENS, Job, Ratio, interleaved

Part = Callable[[Path, Path, int], list[Ratio]]  # takes the data's folder, a folder to work in, and --checks


def start_up() -> list[Ratio]:
    ours, bare = interleaved(
        Job("appalens --help", [APPALENS, "--help"]),
        Job('python -c "import typer"', [sys.executable, "-c", "import typer"]),
        rounds=15,
    )
    return [Ratio("`--help` / importing typer", ours.seconds / bare.seconds)]


PARTS: dict[str, Part] = {
    "large": large.run,
    "event-log": event_log.run,
    "machines": machines.run,
    "transcripts": transcripts.run,
    "small-loads": lambda folder, work, checks: small_loads.run(folder, work),
    "policies": lambda folder, work, checks: policies.run(work),
    "start-up": lambda folder, work, checks: start_up(),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--checks", type=int, default=1_000_000, help="default: a million, which needs 20 GB")
    parser.add_argument("--data", type=Path, help="keep the simulated data here, and reuse it")
    parser.add_argument("--only", choices=PARTS, action="append", help="run this part; repeat for more")
    options = parser.parse_args()
    compileall.compile_dir(Path(appalens.__file__).parent, quiet=1)  # as an installed package is
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Command | Seconds | Peak GB |\n|---|--:|--:|")
    ratios = []
    with tempfile.TemporaryDirectory(prefix="appalens-benchmark-") as work:
        folder = (options.data or Path(work)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        for name in options.only or PARTS:
            ratios += PARTS[name](folder, Path(work), options.checks)
    print("\n| Ratio | Measured |\n|---|--:|")
    for ratio in ratios:
        print(f"| {ratio.name} | {ratio.value:.3g} |")


if __name__ == "__main__":
    main()
