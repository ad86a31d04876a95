"""Hashes of arguments and results, keyed with a secret that no store or export holds.

Equal texts get equal hashes, but whoever has only the hash cannot test a guess at the text. The secret is
`$APPALENS_SECRET`, or else a random one that is kept in the user's configuration folder.
"""

from __future__ import annotations

import hashlib
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from xxhash import xxh3_64_intdigest

VARIABLE = "APPALENS_SECRET"

_of_the_import: ContextVar[str | None] = ContextVar("secret", default=None)


def number(text: str) -> int:
    """A 64-bit hash. `queries/schema/format_3/20_event_log.sql` computes the same in SQL."""
    hashed = hashlib.sha256(f"{secret()}:{text}".encode(errors="replace"))
    return int.from_bytes(hashed.digest()[:8])


def call(tool: str, arguments: str) -> int:
    """What the store keeps of a call. Format 2 kept the inner hash, so an upgrade can key the old ones."""
    return number(str(xxh3_64_intdigest(f"{tool}\0{arguments}".encode())))


def secret_id() -> str:
    """Six hex digits that tell hashes made with this secret from those made with another."""
    return f"{number('id'):016x}"[:6]


def secret() -> str:
    return _of_the_import.get() or os.environ.get(VARIABLE) or _kept_in(_secret_file())


@contextmanager
def using(given: str) -> Iterator[None]:
    """For a worker, which may run on another machine than the import that it serves."""
    token = _of_the_import.set(given)
    try:
        yield
    finally:
        _of_the_import.reset(token)


def _secret_file() -> str:
    folder = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or os.path.expanduser("~/.config")  # noqa: PTH111 (Path raises where there is no home)
    return f"{folder}/appalens/secret"


@cache
def _kept_in(name: str) -> str:
    """The secret in this file, which is made on first use. Where it cannot be, a secret for this process."""
    file, fresh = Path(name), secrets.token_hex(32)
    try:
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft, suppress(FileExistsError):
                print(fresh, file=draft, flush=True)
                os.link(draft.name, file)  # fails if another process was first, whose secret then holds
        return file.read_text().strip() or fresh
    except OSError:
        return fresh
