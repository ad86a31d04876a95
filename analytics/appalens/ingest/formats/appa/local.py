"""Where an installed runtime keeps its records and its policy on this machine."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from appalens.errors import InputError
from appalens.paths import started_in

RECORDS = ("appa.db", "runtime.stderr.log")
POLICY_FILE = "appa.toml"
ARCHIVED = "appa.db.archived-*"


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


def policy_files() -> list[Path]:
    """The files that may be the user's policy: where the user started, else where the runtime looks."""
    places = [started_in() / POLICY_FILE, os.environ.get("APPA_CONFIG"), config_folder() / POLICY_FILE]
    return [Path(place) for place in places if place and os.path.isfile(place)]  # noqa: PTH113 (as below)


def records_in(folder: Path) -> list[Path]:
    """The runtime's databases and its log. The folder has other files too, which are left alone."""
    archived = [path for path in sorted(folder.glob(ARCHIVED)) if not path.name.endswith(("-wal", "-shm"))]
    return [path for path in (*archived, *(folder / name for name in RECORDS)) if os.path.isfile(path)]  # noqa: PTH113 (it does not raise where a folder is closed to us)


def local_records() -> list[Path]:
    folder = data_folder()
    if found := records_in(folder):
        return found
    raise InputError(
        f"--local found no appa.db in {folder}; "
        "set APPA_DATA_DIR to the runtime's data folder, or give its path"
    )


def hint() -> str | None:
    """What to tell a user who has no store, if this machine has a runtime's records."""
    folder = data_folder()
    if not records_in(folder):
        return None
    return f"this machine's OpenAPPA keeps its records in {folder}: run `appalens review --local`"
