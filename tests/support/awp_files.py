"""What the AWP tests share."""

import json
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from random import Random

from appalens.analysis import awp
from appalens.analysis.scope import Scope
from appalens.datasets.awp_writer import Workflow
from appalens.store.file import Store

DATASET = Path(str(files("appalens.datasets"))) / "awp"


def workflow(folder, text="simulated"):
    return Workflow(folder, datetime(2026, 3, 1, tzinfo=UTC), Random(1), text)


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def rows(lens, query):
    with Store(lens.path).read() as db:
        return db.connection.execute(query).fetchall()


def findings(lens):
    with Store(lens.path).read() as db:
        return awp.findings(db, Scope(producer="awp"))


def stored_text(lens):
    """Every value of every table, and the file's bytes, which compression alone could hide a text in."""
    tables = [name for (name,) in rows(lens, "SELECT table_name FROM duckdb_tables()")]
    values = [rows(lens, f'SELECT t::VARCHAR FROM "{name}" AS t') for name in tables]
    return str(values) + lens.path.read_bytes().decode("latin-1")
