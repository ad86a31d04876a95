"""Finds the guards, the tests and the runtime's version that stand beside each side of an edit."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from appalens.api.config_file import FoundConfig
from appalens.policy.checks.scripts import Step, find_scripts, parse_script
from appalens.policy.comparison.gate import Safeguards
from appalens.policy.config import FILE_NAME
from appalens.policy.loading.sources import read_text

TEST_FOLDERS = ("policy-tests", "traces")

Tests = dict[str, list[Step]]


class Checkout(NamedTuple):
    """What goes with the policy on one side of an edit."""

    safeguards: Safeguards
    runtime: str | None
    notes: list[str]


def checkouts(old: Path, new: Path, found: FoundConfig, tests: Sequence[Path]) -> tuple[Checkout, Checkout]:
    """`found` is the file that any other command would read. It and `tests` add to what is beside the files.

    Two files of one name are the same file in two checkouts, so that what the second lacks was dropped. A
    file of another name, or a registered policy, shares what it lacks with the other side.
    """
    configs = [_config_beside(file) for file in (old, new)]
    suites = [tests_beside(file) for file in (old, new)]
    beside = {
        (file.parent / name).resolve()
        for file, suite in zip((old, new), suites, strict=True)
        for name in suite
    }
    named = {name: steps for name, steps in read_tests(tests).items() if Path(name).resolve() not in beside}
    are_checkouts = old.is_file() and new.is_file() and old.name == new.name
    if not are_checkouts:
        configs[1], suites[1] = configs[1] or configs[0], suites[1] or suites[0]
    if not any(configs):
        configs = [found, found]

    # A file from elsewhere counts for both sides, unless it is one of theirs.
    is_apart = found.path.exists() and not any(each and each.path.samefile(found.path) for each in configs)
    shared = [found] if is_apart else []
    before, after = (
        _checkout([*filter(None, [each]), *shared], suite | named)
        for each, suite in zip(configs, suites, strict=True)
    )
    return before, after


def _checkout(configs: Sequence[FoundConfig], tests: Tests) -> Checkout:
    guards = dict.fromkeys(guard for each in configs for guard in each.content.guards)
    runtime = next(filter(None, (each.content.runtime for each in configs)), None)
    notes: list[str] = [each.note for each in configs]
    return Checkout(Safeguards(list(guards), tests), runtime, notes)


def _config_beside(policy: Path) -> FoundConfig | None:
    path = policy.with_name(FILE_NAME) if policy.is_file() else None
    return FoundConfig.at(path) if path and os.path.lexists(path) else None


def tests_beside(policy: Path) -> Tests:
    """By their paths from the policy's folder, which are the same in both checkouts."""
    folders = [policy.with_name(name) for name in TEST_FOLDERS] if policy.is_file() else []
    tests = read_tests([folder for folder in folders if any(folder.rglob("*.appa"))])
    return {Path(path).relative_to(policy.parent).as_posix(): steps for path, steps in tests.items()}


def read_tests(paths: Sequence[Path]) -> Tests:
    return {str(path): parse_script(str(path), read_text(path)) for path in find_scripts(paths)}
