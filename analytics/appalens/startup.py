"""Keeps appalens's own processes from importing slow, optional libraries."""

import sys

# Arrow and DuckDB import pandas for their first table, which takes half a second. Altair's jsonschema would
# spend two seconds on a grammar that no chart needs.
_UNUSED = ("pandas", "rfc3987_syntax")


class _Absent:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in _UNUSED:
            raise ModuleNotFoundError(f"appalens does without {name}", name=name)


def skip_unused_libraries() -> None:
    """For the command line and for workers. Never call it in a process that belongs to the user."""
    sys.meta_path.insert(0, _Absent())
