"""Writes a decision into `appalens.toml`, and leaves every other line of it as it is."""

from __future__ import annotations

import os
import shutil
from datetime import date
from pathlib import Path
from typing import Any

import tomlkit

from appalens.errors import InputError
from appalens.policy.config import Baseline, DecidedAs, parse_config
from appalens.policy.drafts.edit import EditableFile, EditError, table_text
from appalens.policy.loading.sources import read_text


def write_decision(
    path: Path, finding: str, verdict: DecidedAs, reason: str, until: date | None, baseline: Baseline | None
) -> None:
    """Adds the decision, or replaces the one on that finding. With no `baseline`, an earlier one stays."""
    original = read_text(path, as_saved=True) if os.path.lexists(path) else ""
    decided = [each.finding for each in parse_config(path, original).decisions]
    values: dict[str, Any] = {"finding": finding, "verdict": str(verdict), "reason": reason, "until": until}
    if baseline is not None:
        values |= _baseline_values(baseline)

    file = EditableFile(original)
    if file.is_inline("decision"):
        raise InputError(f"{path} lists its decisions inline; write each under [[decision]]")
    if finding in decided:
        entries = file.entries("decision")
        earlier = entries[decided.index(finding)]
        earlier.data = _given({**(earlier.data or {}), **values})
        try:
            text = file.rewritten({"decision": entries})
        except EditError as error:
            raise InputError(f"cannot write {path}: {error}; edit the decision by hand") from None
    else:
        newline = "\r\n" if "\r\n" in original else "\n"
        entry = table_text("[[decision]]", _given(values)).replace("\n", newline)
        text = f"{original.rstrip()}{newline * 2}{entry}" if original.strip() else entry
    parse_config(path, text)  # never leave a file that the next command refuses
    _replace(path, text)


def _baseline_values(baseline: Baseline) -> dict[str, Any]:
    covers = tomlkit.array().multiline(len(baseline.meaning) > 1)
    covers.extend(sorted(baseline.meaning))
    measured = {
        name: _given({"affected": share.affected, "among": share.among, "since": share.since})
        for name, share in baseline.shares.items()
    }
    return {"covers": covers, "measured": measured or None}


def _given(values: dict[str, Any]) -> dict[str, Any]:
    """TOML has no None, so such a key is left out."""
    return {key: value for key, value in values.items() if value is not None}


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
