"""Writes a decision into `appalens.toml`, and leaves every other line of it as it is."""

from __future__ import annotations

import os
import shutil
from datetime import date
from pathlib import Path
from typing import Any

import tomlkit

from appalens.errors import InputError
from appalens.policy.config import Baseline, Config, DecidedAs, Decision, parse_config
from appalens.policy.loading.sources import read_text
from appalens.policy.model.places import TomlFile

_BYTE_ORDER_MARK = "\ufeff"


def write_decision(
    path: Path, finding: str, verdict: DecidedAs, reason: str, until: date | None, baseline: Baseline | None
) -> None:
    """Adds the decision, or replaces the one on that finding. With no `baseline`, an earlier one stays."""
    original = read_text(path, as_saved=True) if os.path.lexists(path) else ""
    config = parse_config(path, original)
    values: dict[str, Any] = {"finding": finding, "verdict": str(verdict), "reason": reason, "until": until}
    if baseline is not None:
        values |= _baseline_values(baseline)

    mark = _BYTE_ORDER_MARK if original.startswith(_BYTE_ORDER_MARK) else ""
    newline = "\r\n" if "\r\n" in original else "\n"
    lines = original.removeprefix(mark).replace("\r\n", "\n").split("\n")
    earlier = next((each for each in config.decisions if each.finding == finding), None)
    if any(not lines[each.place.line - 1].lstrip().startswith("[[") for each in config.decisions):
        raise InputError(f"{path} lists its decisions inline; write each under [[decision]]")
    if earlier is None:
        kept = "\n".join(lines).rstrip()
        entry = _updated("[[decision]]\n", values)
        text = f"{kept}\n\n{entry}\n" if kept else f"{entry}\n"
    else:
        start, end = _lines_of(earlier, config, lines)
        entry = _updated("\n".join(lines[start:end]) + "\n", values)
        text = "\n".join([*lines[:start], entry, *lines[end:]])

    text = mark + text.replace("\n", newline)
    parse_config(path, text)  # never leave a file that the next command refuses
    _replace(path, text)


def _baseline_values(baseline: Baseline) -> dict[str, Any]:
    covers = tomlkit.array().multiline(len(baseline.meaning) > 1)
    covers.extend(sorted(baseline.meaning))
    measured = tomlkit.inline_table()
    for name, share in baseline.shares.items():
        counts = tomlkit.inline_table()
        counts.update(affected=share.affected, among=share.among)
        if share.since is not None:
            counts["since"] = share.since
        measured[name] = counts
    return {"covers": covers, "measured": measured or None}


def _lines_of(decision: Decision, config: Config, lines: list[str]) -> tuple[int, int]:
    """The slice that holds the entry, without the comments that stand above the next one."""
    start = decision.place.line - 1
    places = [each.place for each in config.decisions] + [each.place for each in config.guards]
    end = min((place.line - 1 for place in places if place.line - 1 > start), default=len(lines))
    statements = TomlFile(decision.place.file, "\n".join(lines)).statements
    return start, max(each.end for each in statements if each.start < end)


def _updated(entry: str, values: dict[str, Any]) -> str:
    """One `[[decision]]` with these values, of which None removes its key.

    tomlkit gets the entry alone, as it moves the tables of a file in which decisions and guards alternate.
    """
    document: Any = tomlkit.parse(entry)
    table = document["decision"][0]
    for key, value in values.items():
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    return tomlkit.dumps(document).rstrip("\n")


def _replace(path: Path, text: str) -> None:
    """In one step, so that a kill leaves the old file or the new one."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}; check the path")
    partial = target.with_name(f".{target.name}.{os.getpid()}.part")
    partial.write_bytes(text.encode())
    if target.exists():
        shutil.copymode(target, partial)
    partial.replace(target)
