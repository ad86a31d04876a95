"""Runs the simulator from a shell."""

import argparse
import inspect
import json
from collections.abc import Callable
from datetime import date

from . import simulate, simulate_coding, simulate_week
from .policy_files import CannotSimulate

_STORIES: dict[str, Callable[..., object]] = {"finance": simulate, "coding": simulate_coding}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m appalens.datasets.simulator",
        description="Write simulated OpenAPPA records and print their true figures.",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("--json", metavar="DIR", help="write OTLP/JSON lines into this folder")
    parser.add_argument("--protobuf", metavar="DIR", help="write length-framed protobuf into this folder")
    parser.add_argument("--data", metavar="DIR", help="write appa.db and runtime.stderr.log into this folder")
    parser.add_argument("--seed", type=int, help="(1)")

    week = parser.add_argument_group("a week of a coding agent under your policy")
    week.add_argument("--policy", metavar="FILE", help="an appa.toml")
    week.add_argument("--guards", metavar="FILE", help="(the appalens.toml beside the policy)")
    week.add_argument("--conversations", type=positive, help="(100)")
    week.add_argument("--week", type=positive, help="week 1 replaces the data folder, a later one adds to it")

    story = parser.add_argument_group("a story around a change between two bundled policies")
    story.add_argument("--story", choices=_STORIES, help="(finance)")
    story.add_argument("--checks", type=positive, help="at least this many (finance: 5000, coding: 2000)")
    story.add_argument("--start", type=date.fromisoformat, help="the first day")
    story.add_argument("--days", type=positive, help="(finance: 14, coding: 7)")
    return parser


def main() -> None:
    parser = _parser()
    options = vars(parser.parse_args())
    run = simulate_week if "policy" in options else _STORIES[options.pop("story", "finance")]
    for name in options.keys() - inspect.signature(run).parameters:
        parser.error(f"--{name} {'does not go with' if run is simulate_week else 'needs'} --policy")
    try:
        print(json.dumps(run(**options), indent=1))
    except (OSError, CannotSimulate) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
