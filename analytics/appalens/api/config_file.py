"""Finds and reads `appalens.toml`, and says which file that was or where it looked."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from appalens.english import counted, listed
from appalens.errors import UsageError
from appalens.notes import Note
from appalens.paths import as_typed, started_in
from appalens.policy.config import FILE_NAME, Config, Guard, parse_config
from appalens.policy.loading.sources import read_text


@dataclass(frozen=True)
class FoundConfig:
    path: Path  # if there is no file: where one would be made
    content: Config
    note: Note  # for every answer that depends on the file

    @classmethod
    def at(cls, path: Path) -> FoundConfig:
        content = parse_config(as_typed(path), read_text(path))
        guards, decisions = counted(len(content.guards), "guard"), counted(len(content.decisions), "decision")
        return cls(path, content, Note(f"Read {guards} and {decisions} from {as_typed(path)}."))

    @classmethod
    def missing(cls, path: Path, sought: str) -> FoundConfig:
        text = f"There is no {sought}, so there are no guards or decisions."
        return cls(path, Config(), Note(text, terminal="--config names another file."))

    @classmethod
    def first_in(cls, folders: Sequence[Path]) -> FoundConfig:
        files = [folder / FILE_NAME for folder in folders if os.path.lexists(folder / FILE_NAME)]
        if not files:
            places = listed(map(_in_words, folders), "or", most=len(folders))
            return cls.missing(started_in() / FILE_NAME, f"{FILE_NAME} in {places}")
        first = cls.at(files[0])
        if others := [str(as_typed(file)) for file in files[1:] if not _is_copy(file, files[0])]:
            unread = f"{first.note} Not read: {listed(others)}."
            return cls(first.path, first.content, Note.warning(unread, terminal="--config chooses the file."))
        return first

    def error(self, message: str) -> UsageError:
        """For something that the file lacks."""
        return UsageError(f"{message}. {self.note}")

    def guard(self, name: str) -> Guard:
        for guard in self.content.guards:
            if guard.name == name:
                return guard
        known = ", ".join(repr(guard.name) for guard in self.content.guards)
        raise self.error(f"there is no guard {name!r} in the file; it has {known or 'none'}")


def _in_words(folder: Path) -> str:
    return "the folder where appalens was started" if folder == started_in() else str(as_typed(folder))


def _is_copy(file: Path, original: Path) -> bool:
    return file.is_file() and file.read_bytes() == original.read_bytes()
