"""Finds the files that make up a policy, on disk or among texts in memory."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from appalens.errors import InputError
from appalens.policy.loading.typed_table import TypedTable
from appalens.policy.model.places import Place, PolicyError, TomlFile


def read_text(path: Path, *, as_saved: bool = False) -> str:
    """A file's text. `as_saved` keeps its byte order mark, for a file that is to be edited or patched."""
    try:
        return path.read_bytes().decode("utf-8" if as_saved else "utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PolicyError(Place(str(path), line), "not UTF-8 text; save the file as UTF-8") from None


class TextsInMemory:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self.paths: dict[str, Path] = {}

    def read(self, name: str) -> str | None:
        return self.texts.get(name)

    def listing(self, folder: str) -> list[str]:
        return [posixpath.basename(name) for name in self.texts if posixpath.dirname(name) == folder]


class FilesOnDisk:
    def __init__(self, root: Path, batteries: Sequence[Path]) -> None:
        self.folder, self.batteries = root.parent, batteries
        self.paths = {root.name: root}  # where each file that was read lies

    def read(self, name: str) -> str | None:
        battery = re.fullmatch(r"batteries/([^/]+/appa\.toml)", name)
        places = [folder / battery[1] for folder in self.batteries] if battery else []
        path = next((path for path in [*places, self.folder / name] if path.is_file()), None)
        if path is None:
            return None
        self.paths[name] = path
        return read_text(path, as_saved=True)

    def listing(self, folder: str) -> list[str]:
        return [
            path.name for path in (self.folder / folder).glob("*") if path.is_file() and not path.is_symlink()
        ]


PolicySource = TextsInMemory | FilesOnDisk


def battery_folders(given: str | os.PathLike[str] | None) -> list[Path]:
    folders = os.fspath(given) if given is not None else os.environ.get("APPA_BATTERIES_DIR", "")
    return [Path(folder).expanduser() for folder in folders.split(os.pathsep) if folder]


_parsed = lru_cache(maxsize=32)(TomlFile)  # each draft of a policy loads the same included files again


def gather(root: str, text: str, source: PolicySource) -> tuple[dict[str, str], list[TomlFile]]:
    """The root file and then each file that it includes, as text and parsed."""
    document = _parsed(root, text)
    top = TypedTable(document, (), document.data)
    texts, tops = {root: text}, [top]
    entries = top.strings("include")
    listed = {posixpath.normpath(entry) for entry in entries}
    for index, entry in enumerate(entries):
        place = top.place("include", index)
        if PureWindowsPath(entry).anchor:
            raise PolicyError(place, f"include {entry!r} is absolute; give a path from this file's folder")
        names = [posixpath.normpath(entry)]
        if "*" in entry:
            names = [name for name in _glob(entry, source, place) if name not in {*listed, *texts}]
        for name in names:
            if name in texts:
                raise PolicyError(
                    place, f"include {entry!r} is already part of the policy; list each file once"
                )
            if (found := source.read(name)) is None:
                advice = "give --batteries-dir" if name.startswith("batteries/") else "check the path"
                raise PolicyError(place, f"include {entry!r} was not found; {advice}")
            document = _parsed(name, found)
            texts[name] = found
            tops.append(TypedTable(document, (), document.data))
            if tops[-1].strings("include"):
                tops[-1].fail("include", "is only allowed in the root file")
    return texts, [top.document for top in tops]


def _glob(entry: str, source: PolicySource, place: Place) -> list[str]:
    folder, pattern = posixpath.split(posixpath.normpath(entry))
    if "*" in folder or ".." in entry.split("/") or not pattern.endswith(".toml"):
        raise PolicyError(place, f"include {entry!r}: write a pattern as folder/*.toml, without '..'")
    wanted = re.compile(".*".join(map(re.escape, pattern.split("*"))))
    found = (name for name in source.listing(folder) if wanted.fullmatch(name) and not name.startswith("."))
    return [posixpath.join(folder, name) for name in sorted(found)]
