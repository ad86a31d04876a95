"""The errors a user can act on. Each message is one line that names the cause and the next step."""

from collections.abc import Collection


class AppalensError(Exception):
    """Base of every error that appalens raises on purpose. The command line exits 2 on it."""

    # Messages are written for the command line. The API sets this to the same message in Python's terms.
    in_python: str | None = None

    def for_terminal(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return self.in_python or self.for_terminal()


class UsageError(AppalensError, ValueError):
    """An argument cannot be used as given."""


class InputError(AppalensError):
    """A file is missing, unreadable or not what it should be."""


class StoreError(AppalensError):
    """The store is missing, locked, damaged or from a newer version."""


def check_choice(name: str, value: object, allowed: Collection[str]) -> None:
    """Raise `UsageError` unless `value` is one of `allowed`."""
    if value not in allowed:
        raise UsageError(f"{name} cannot be {value!r}; choose from {', '.join(allowed)}")


class CutShort(str):
    """The reason for rejecting a record that ends too early, as the last one of a truncated file does."""
