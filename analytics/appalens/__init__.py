"""Offline trace analytics and policy improvement for OpenAPPA, acp-runtime and AWP."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from appalens.errors import AppalensError, InputError, StoreError, UsageError

if TYPE_CHECKING:
    from appalens.api import (
        Lens,
        audit_verify,
        policy_diff,
        policy_replay,
        policy_test,
        policy_verify,
        record,
    )
    from appalens.api.result import Result
    from appalens.api.reviewing import Review

__version__ = "0.3.0"
__all__ = [
    "AppalensError",
    "InputError",
    "Lens",
    "Result",
    "Review",
    "StoreError",
    "UsageError",
    "audit_verify",
    "demo",
    "open",
    "policy_diff",
    "policy_replay",
    "policy_test",
    "policy_verify",
    "record",
]


def open(path: str | os.PathLike[str] | None = None) -> Lens:
    """A handle on the store at `path` (default: `APPALENS_DB`, else `appalens.duckdb`).

    It holds no lock: each call opens the file and closes it again. `ingest` creates the store.
    """
    from appalens.api import Lens

    return Lens(path)


def demo(output: str | os.PathLike[str] = "appalens-demo") -> Lens:
    """A handle on a store of simulated data, which is made in the folder `output` if need be."""
    from appalens.api import Lens

    return Lens.demo(output)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a process that needs one module does not load them all.
    if name in __all__:
        module = {"Result": "api.result", "Review": "api.reviewing"}.get(name, "api")
        return getattr(import_module(f"appalens.{module}"), name)
    raise AttributeError(f"module 'appalens' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
