"""Rotating files for the recorded requests. Each append is synced to the disk."""

import logging
import os
import tempfile
import threading
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

log = logging.getLogger("appalens.recorder")


class Spool:
    """Always starts new files, since those of an earlier run may end in half a request."""

    def __init__(self, folder: Path, rotate_bytes: float) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # a folder that takes no file fails now, not per request
        _sync_folder(folder.resolve().parent)
        self.folder, self.requests = folder, 0
        self._rotate_bytes = rotate_bytes
        self._open: dict[tuple[str, str], BinaryIO] = {}
        self._lock = threading.Lock()
        self._closed = False

    def append(self, signal: str, suffix: str, message: bytes) -> None:
        """Return once `message` is on the disk. After an `OSError` the next one starts a new file."""
        key = (signal, suffix)
        with self._lock:
            if self._closed:
                raise OSError("the recorder is stopping")
            if key in self._open and self._is_spent(self._open[key], len(message)):
                self._open.pop(key).close()
            file = self._open.pop(key, None) or self._create(signal, suffix)
            size = file.tell()
            try:
                file.write(message)
                file.flush()
                os.fsync(file.fileno())
                if not size:
                    _sync_folder(self.folder)
                    log.info("writing %s", file.name)
            except OSError:
                _abandon(file, size)
                raise
            self._open[key] = file
            self.requests += 1

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._open:
                self._open.popitem()[1].close()

    def _is_spent(self, file: BinaryIO, adding: int) -> bool:
        """Whether `file` is full, or has been moved, deleted or emptied by someone who tidied up."""
        try:
            size = Path(file.name).stat().st_size
        except FileNotFoundError:
            return True
        return size != file.tell() or size + adding > self._rotate_bytes

    def _create(self, signal: str, suffix: str) -> BinaryIO:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = self.folder / f"{signal}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z-{os.urandom(3).hex()}{suffix}"
        return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


def _abandon(file: BinaryIO, size: int) -> None:
    """Close `file` and, if the disk allows, take back what was written past `size`."""
    with suppress(OSError):
        file.close()
    with suppress(OSError):
        if size:
            os.truncate(file.name, size)
        else:
            Path(file.name).unlink()


def _sync_folder(folder: Path) -> None:
    """A new file's name is only safe once its folder is synced. Not every system can do that."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
