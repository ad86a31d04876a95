"""Builds the derived tables and views from the raw tables."""

import hashlib
from functools import cache

from appalens.store.database import Database, sql_names, sql_text


@cache
def version() -> str:
    """A hash of the model's SQL. A store built by other SQL is rebuilt, so corrections reach old data."""
    return hashlib.sha256("".join(map(sql_text, sql_names("model"))).encode()).hexdigest()


def build(db: Database) -> None:
    """Run `queries/model/` in the order of its file names."""
    for name in sql_names("model"):
        db.execute(name)
    db.execute("store/set_meta", key="model", value=version())
