"""Keeps in the user's cache folder what is slow to make and holds none of their data."""

import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress

import platformdirs


def kept(name: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gives, now or in an earlier run. `name` must change whenever that would."""
    path = platformdirs.user_cache_path("appalens", appauthor=False) / f"{name}.zlib"
    with suppress(OSError, zlib.error):  # the checksum shows a damaged file
        return zlib.decompress(path.read_bytes())
    content = make()
    with suppress(OSError):  # with no cache to write to, it is made each time
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial = path.with_suffix(f".{uuid.uuid4().hex}.part")
        partial.write_bytes(zlib.compress(content))
        partial.replace(path)
    return content
