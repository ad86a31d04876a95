"""Runs the simulator from a shell."""

import argparse
import json
from collections.abc import Callable
from datetime import date

from . import DEMO_CHECKS, DEMO_DAYS, DEMO_SEED, DEMO_START, simulate, simulate_coding

_STORIES: dict[str, Callable[..., object]] = {"finance": simulate, "coding": simulate_coding}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m appalens.datasets.simulator",
        description="Write simulated OpenAPPA telemetry and print its true figures.",
    )
    parser.add_argument("--json", metavar="DIR", help="write OTLP/JSON lines into this folder")
    parser.add_argument("--protobuf", metavar="DIR", help="write length-framed protobuf into this folder")
    parser.add_argument("--data", metavar="DIR", help="write appa.db and runtime.stderr.log into this folder")
    parser.add_argument("--story", choices=_STORIES, default="finance", help="(%(default)s)")
    parser.add_argument(
        "--checks", type=positive, default=DEMO_CHECKS, help="at least this many (%(default)s)"
    )
    parser.add_argument("--seed", type=int, default=DEMO_SEED, help="(%(default)s)")
    parser.add_argument(
        "--start", type=date.fromisoformat, default=DEMO_START, help="the first day (%(default)s)"
    )
    parser.add_argument("--days", type=positive, default=DEMO_DAYS, help="(%(default)s)")
    options = vars(parser.parse_args())
    story = _STORIES[options.pop("story")]
    try:
        print(json.dumps(story(**options), indent=1))
    except OSError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
