"""A packed or piped file is read in memory, and a database together with its write-ahead log."""

import gzip
import io
import json
import sqlite3
import tarfile
import tempfile
import zipfile
from contextlib import closing

import pytest
from log_rows import browsing, database

from appalens.errors import InputError
from appalens.ingest.files import sqlite_file
from appalens.ingest.records.rows import Rows


@pytest.fixture
def live_files(tmp_path):
    """The bytes of a database and its log. Of the conversation's 4 checks, the database alone holds fewer."""
    root = browsing("live")
    path = database(tmp_path / "live" / "appa.db", root, rows=slice(3))
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        for seq in range(3, 8):
            writer.execute("INSERT INTO logs VALUES ('live', ?, ?)", (seq, root.rows[seq]))
        return path.read_bytes(), path.with_name("appa.db-wal").read_bytes()


def tar_of(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def zip_of(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def checks(lens):
    return lens.sql("SELECT count(*) FROM checks").item()


BACKUPS = {
    "tar": lambda db, wal: {"a.tgz": tar_of({"m/appa.db": db, "m/appa.db-wal": wal})},
    "log first": lambda db, wal: {"a.tgz": tar_of({"appa.db-wal": wal, "x/notes": b"hi", "appa.db": db})},
    "zip": lambda db, wal: {"a.zip": zip_of({"appa.db.archived-1": db, "appa.db.archived-1-wal": wal})},
    "gzip in zip": lambda db, wal: {
        "a.zip": zip_of({"appa.db.gz": gzip.compress(db), "appa.db-wal.gz": gzip.compress(wal)})
    },
    "each gzipped": lambda db, wal: {"appa.db.gz": gzip.compress(db), "appa.db-wal.gz": gzip.compress(wal)},
    "one gzipped": lambda db, wal: {"appa.db.gz": gzip.compress(db), "appa.db-wal": wal},
}


@pytest.mark.parametrize("backup", BACKUPS)
def test_a_backup_is_read_with_its_log(lens, tmp_path, live_files, backup):
    (tmp_path / "backup").mkdir()
    for name, data in BACKUPS[backup](*live_files).items():
        (tmp_path / "backup" / name).write_bytes(data)
    lens.ingest(tmp_path / "backup", strict=True)
    assert checks(lens) == 4


@pytest.mark.parametrize("in_archive", [False, True])
def test_a_log_that_cannot_be_read_with_a_database_is_reported(lens, tmp_path, live_files, in_archive):
    files = {"appa.db": live_files[0], "other.db-wal": live_files[1]}
    (tmp_path / "backup").mkdir()
    for name, data in ({"a.zip": zip_of(files)} if in_archive else files).items():
        (tmp_path / "backup" / name).write_bytes(data)
    with pytest.raises(InputError, match=r"other\.db-wal: it holds a database's newest records"):
        lens.ingest(tmp_path / "backup", strict=True)


@pytest.mark.parametrize("damage", ["none", "cut", "changed"])
def test_a_log_is_applied_as_sqlite_applies_it(tmp_path, live_files, damage):
    db, wal = live_files
    middle = len(wal) // 2
    wal = {"none": wal, "cut": wal[:-100], "changed": wal[:middle] + b"\xee\xee" + wal[middle + 2 :]}[damage]
    (tmp_path / "copy.db").write_bytes(db)
    (tmp_path / "copy.db-wal").write_bytes(wal)
    with closing(sqlite3.connect(tmp_path / "copy.db")) as on_disk:
        expected = on_disk.execute("SELECT * FROM logs").fetchall()
    with closing(sqlite_file.connect(sqlite_file.with_wal(db, wal))) as in_memory:
        assert in_memory.execute("SELECT * FROM logs").fetchall() == expected
    assert (len(expected) == 8) == (damage == "none")


def docker_log(text):
    record = {"hrTime": [1790000000, 0], "eventName": "acp.turn.output", "body": text}
    return json.dumps({"log": json.dumps(record) + "\n", "stream": "stdout"}).encode() + b"\n"


@pytest.mark.parametrize("way", ["compressed", "archived", "piped", "piped zip", "container's log"])
def test_no_copy_of_the_input_is_written_while_it_is_read(cli, tmp_path, monkeypatch, way):
    db = database(tmp_path / "appa.db", browsing("closed")).read_bytes()
    data = {
        "compressed": gzip.compress(db),
        "archived": tar_of({"appa.db": db}),
        "piped": db,
        "piped zip": zip_of({"appa.db": db}),
        "container's log": docker_log("a private reply"),
    }[way]
    (tmp_path / "input").write_bytes(data)
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    written, flush = set(), Rows.flush

    def look_and_flush(rows):
        written.update(path.suffix for path in scratch.rglob("*") if path.is_file())
        flush(rows)

    monkeypatch.setattr(Rows, "flush", look_and_flush)
    result = cli("ingest", "-" if way.startswith("piped") else tmp_path / "input", input=data)
    assert result.exit_code == 0, result.stderr
    assert written <= {".arrows"}  # the rows on their way to the store


def test_utf16_is_refused_by_name(lens, tmp_path):
    (tmp_path / "logs.jsonl").write_text(docker_log("hello").decode(), encoding="utf-16")
    with pytest.raises(InputError, match="it is UTF-16 text; save it as UTF-8"):
        lens.ingest(tmp_path / "logs.jsonl")
