"""Where an installed runtime keeps its records and its policy, and which machine a copy of them is from."""

from __future__ import annotations

import os
import platform as host
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from appalens.errors import InputError
from appalens.paths import started_in

POLICY_FILE = "appa.toml"

_DATABASE, _STDERR_LOG = "appa.db", "runtime.stderr.log"
_RECORDS = (f"{_DATABASE}.archived-*", _DATABASE, f"{_STDERR_LOG}*")  # the last may have been rotated
# Every machine has folders of these names, so a copy is named after the first folder above them.
_USUAL_FOLDERS = {"appa", "opencode", "codex", "data", "share", ".local", ".config"}
_USUAL_FOLDERS |= {"application support", "library", "local", "appdata"}
_PACKING = re.compile(r"(\.(tar|tgz|txz|zip|gz|xz|bz2|zst))+$", re.IGNORECASE)


def data_folder(environment: Mapping[str, str] = os.environ, platform: str = sys.platform) -> Path:
    if named := environment.get("APPA_DATA_DIR"):
        return Path(named).expanduser()
    if platform == "win32":
        return Path(environment.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local", "appa")
    if platform == "darwin":
        return Path.home() / "Library" / "Application Support" / "appa"
    return Path(environment.get("XDG_DATA_HOME") or Path.home() / ".local" / "share", "appa")


def config_folder(environment: Mapping[str, str] = os.environ, platform: str = sys.platform) -> Path:
    if named := environment.get("APPA_CONFIG_DIR"):
        return Path(named).expanduser()
    if platform == "win32":
        return Path(environment.get("APPDATA") or Path.home() / "AppData" / "Roaming", "appa")
    if platform == "darwin":
        return Path.home() / "Library" / "Application Support" / "appa"
    return Path(environment.get("XDG_CONFIG_HOME") or Path.home() / ".config", "appa")


def data_folders() -> list[Path]:
    """Those of the runtimes that were installed for Claude Code, for Codex and for OpenCode."""
    return [data_folder(), data_folder() / "codex", _opencode_folder()]


def _opencode_folder() -> Path:
    """It holds both the policy and the records, and is the same on every system."""
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "appa", "opencode")


def policy_files() -> list[Path]:
    """The files that may be the user's policy: where the user started, else where the runtime looks."""
    installed = (config_folder(), config_folder() / "codex", _opencode_folder())
    places = [started_in() / POLICY_FILE, os.environ.get("APPA_CONFIG")]
    places += [folder / POLICY_FILE for folder in installed]
    return [Path(place) for place in places if place and os.path.isfile(place)]  # noqa: PTH113 (as below)


def records_in(folder: Path) -> list[Path]:
    """The runtime's databases and logs. The folder has other files too, which are left alone."""
    found = (path for pattern in _RECORDS for path in sorted(folder.glob(pattern)))
    return [path for path in found if not path.name.endswith(("-wal", "-shm")) and os.path.isfile(path)]  # noqa: PTH113 (it does not raise where a folder is closed to us)


def transcripts_folder() -> Path:
    """Claude Code's own, which it keeps with or without a runtime."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "projects").expanduser()


def _has_transcripts() -> bool:
    return any(transcripts_folder().rglob("*.jsonl"))


def local_records() -> tuple[list[Path], list[str]]:
    """What `--local` reads, and what the user must be told of that."""
    if found := [path for folder in data_folders() for path in records_in(folder)]:
        return found, []
    folder = transcripts_folder()
    if _has_transcripts():
        return [folder], [
            f"This machine has no OpenAPPA records, so Claude Code's transcripts were read from {folder}."
        ]
    raise InputError(
        f"--local found no appa.db in {data_folder()}, nor in the folders for Codex and OpenCode, and no "
        f"transcripts in {folder}; set APPA_DATA_DIR to the runtime's data folder, or give its path"
    )


def hint() -> str | None:
    """What to tell a user who has no store, if `--local` would find something."""
    for folder in data_folders():
        if records_in(folder):
            return f"this machine's OpenAPPA keeps its records in {folder}: run `appalens review --local`"
    if _has_transcripts():
        return f"Claude Code keeps its transcripts in {transcripts_folder()}: run `appalens review --local`"
    return None


def this_machine() -> str:
    return host.node() or "localhost"


def machine_of(path: Path) -> str | None:
    """Whose records a file holds, by its absolute path. None for a file that could be from anywhere."""
    if path.is_relative_to(transcripts_folder().absolute()):
        return this_machine()
    name = _PACKING.sub("", path.name)
    is_database = name.startswith(_DATABASE) or name.endswith(".db")
    if not is_database and not name.startswith(_STDERR_LOG):
        return None
    if is_database and not name.startswith("appa"):
        return name.removesuffix(".db")  # a copy that was named after its machine
    if path.parent in [folder.absolute() for folder in data_folders()]:
        return this_machine()
    folders = [_PACKING.sub("", part) for part in reversed(path.parent.parts[1:])]
    return next((folder for folder in folders if folder.lower() not in _USUAL_FOLDERS), None)


def installation_of(path: Path) -> str | None:
    """Which of a machine's runtimes wrote this file, if not the usual one. Each has a policy of its own."""
    return path.parent.name if path.parent.name in ("codex", "opencode") else None


def archived_ms(path: Path) -> int | None:
    """When the runtime set this database aside to begin a new one, in epoch milliseconds."""
    found = re.search(r"archived-(\d{1,18})", path.name)
    return int(found[1]) if found else None
