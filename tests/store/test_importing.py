"""Importing into a store: the command, bad input, repeats, large files, kills and locks."""

import gc
import gzip
import io
import json
import os
import signal
import subprocess
import sys
import threading
from unittest import mock

import duckdb
import pytest
from otlp_files import LAYOUTS, lines
from telemetry import Traffic, request

import appalens
from appalens.ingest import decoding
from appalens.ingest.files import limits, sources
from appalens.ingest.privacy.options import ContentRules
from appalens.store import file as store_file


def batch(number, tool="Read"):
    return Traffic(first_id=10 * number).check("a", tool).traces()


def write(path, *numbers, layout="lines"):
    path.write_bytes(LAYOUTS[layout]([batch(number) for number in numbers]))
    return path


def counts(files):
    return files.select("status", "new", "repeated", "rejected").rows()


def checks(lens):
    return lens.sql("SELECT count(*) FROM checks").item()


def test_new_repeated_and_unchanged(lens, tmp_path):
    path = write(tmp_path / "é 1.json", 1, 2, 1)
    assert counts(lens.ingest(path)) == [("loaded", 2, 1, 0)]
    assert counts(lens.ingest(path)) == [("unchanged", 0, 3, 0)]
    assert counts(lens.ingest(write(path, 1, 2, 3))) == [("loaded", 1, 2, 0)]
    assert counts(lens.ingest(write(tmp_path / "b", 3, layout="raw protobuf"))) == [("loaded", 0, 1, 0)]
    assert checks(lens) == 3
    assert lens.path.stat().st_mode & 0o777 == 0o600


def test_identity_of_spans(load):
    spans = Traffic().check("a", "Read").check("a", "Edit").spans
    spans[1]["spanId"] = spans[0]["spanId"]  # two traces that share a span id
    load(request("Spans", spans[:1]))
    lens = load(request("Spans", spans))  # a repeated span in a batch with a new one
    assert lens.sql("SELECT tool FROM checks ORDER BY time")["tool"].to_list() == ["Read", "Edit"]


def test_equal_logs_in_one_request_are_two_and_a_resent_request_is_none(load):
    logs = request("Logs", [{"timeUnixNano": "7", "body": {"stringValue": "tick"}}] * 2)
    assert load(logs, logs).sql("SELECT count(*) FROM logs").item() == 2


def test_stdin_and_folders(cli, lens, tmp_path):
    folder = tmp_path / "in"
    (folder / "deep").mkdir(parents=True)
    write(folder / "deep" / "no-extension", 1, layout="framed zstd protobuf")
    (folder / "empty").touch()
    (folder / "notes.txt").write_text("hello")
    done = cli("ingest", folder, folder / "empty", "-", "--format", "json", input=lines([batch(2)]))
    assert [(row["status"], row["new"]) for row in json.loads(done.stdout)] == [
        ("skipped", 0), ("skipped", 0), ("loaded", 1), ("loaded", 1),
    ]  # fmt: skip
    assert (done.exit_code, checks(lens), "empty" in done.stderr) == (0, 2, True)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"hello", "no format"),
        (b'{"a": 1}', "no shape"),
        (b"PK\x03\x04..", "archive is cut short"),
        (None, "no such file"),
    ],
)
def test_a_named_file_that_is_not_telemetry(cli, lens, tmp_path, content, reason):
    if content:
        (tmp_path / "bad").write_bytes(content)
    done = cli("ingest", write(tmp_path / "good", 1), tmp_path / "bad")
    assert (done.exit_code, reason in done.stderr, done.stderr.count("\n")) == (2, True, 1)
    assert not lens.path.exists()


@pytest.mark.parametrize("content", [b"", b" \n", b'{"resourceSpans":[]}', b'{"resourceSpans":[{"res'])
def test_a_call_that_finds_no_telemetry(cli, tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    for path in (tmp_path, tmp_path / "file"):
        done = cli("ingest", path)
        assert (done.exit_code, "no telemetry" in done.stderr) == (2, True)


def test_strict_does_not_skip_a_file_that_is_over_a_limit(cli, tmp_path):
    data = lines([Traffic().check("a", "Read").traces()])
    (tmp_path / "in").mkdir()
    (tmp_path / "in/plain").write_bytes(data)
    for _ in range(4):
        data = gzip.compress(data)
    (tmp_path / "in/wrapped").write_bytes(data)
    results = [cli("ingest", tmp_path / "in", *options) for options in (["--strict"], [])]
    assert [(result.exit_code, "times over" in result.stderr) for result in results] == [(2, True), (0, True)]


def test_rejections_and_strict(cli, lens, tmp_path):
    path = tmp_path / "cut.jsonl"
    path.write_bytes(lines([batch(1), batch(2)])[:-50])
    refused = cli("ingest", path, "--strict")
    assert (refused.exit_code, "cut.jsonl, line 2" in refused.stderr, lens.path.exists()) == (2, True, False)
    done = cli("ingest", path)
    assert (done.exit_code, "cut.jsonl, line 2: the JSON is cut short" in done.stderr) == (0, True)
    assert cli("ingest", path, "--strict").exit_code == 2
    assert "cut short" in cli("status").stdout
    lens.ingest(write(path, 1, 2))
    assert (checks(lens), "cut short" in cli("status").stdout) == (2, False)


@pytest.mark.parametrize("layout", ["lines", "framed protobuf"])
def test_a_large_file_is_read_in_parts_and_only_where_it_is_new(lens, tmp_path, monkeypatch, layout):
    monkeypatch.setattr(sources, "PART_BYTES", 3_000)
    path = write(tmp_path / "live", *range(1, 21), layout=layout)
    assert counts(lens.ingest(path)) == [("loaded", 20, 0, 0)]
    write(path, *range(1, 24), layout=layout)
    path.write_bytes(path.read_bytes()[:-30])
    decoded, read = [], decoding.recognition.read
    monkeypatch.setattr(
        decoding.recognition, "read", lambda *given: decoded.append(given[0].allowance.size) or read(*given)
    )
    files = lens.ingest(path.rename(tmp_path / "rotated"))
    assert (counts(files), checks(lens)) == ([("loaded", 2, 20, 1)], 22)
    assert 0 < sum(decoded) < (tmp_path / "rotated").stat().st_size / 2
    offset = len(LAYOUTS[layout]([batch(n) for n in range(1, 23)]))
    assert ("line 23:" if layout == "lines" else f"offset {offset}:") in files.notes[0]


def test_worker_processes_need_no_main_guard(lens, tmp_path):
    paths = [str(write(tmp_path / f"{n}.json", n, 9)) for n in (1, 2)]
    script = tmp_path / "script.py"
    script.write_text(f"import appalens\nappalens.open({str(lens.path)!r}).ingest({paths!r}, workers=2)\n")
    subprocess.run([sys.executable, script], check=True)
    assert checks(lens) == 3


def test_the_command_forks_its_workers(lens, tmp_path):
    paths = [write(tmp_path / f"{n}.json", n, 9) for n in (1, 2)]
    command = [sys.executable, "-m", "appalens", "ingest", *paths, "-", "--workers", "2", "--db", lens.path]
    done = subprocess.run(command, input=write(tmp_path / "piped", 3).read_bytes(), capture_output=True)
    assert (done.returncode, checks(lens)) == (0, 4), done.stderr


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_an_interrupted_import_ends_its_workers_quietly(lens, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "TASK_FILES", 1)
    paths = [write(tmp_path / f"{n}.json", n) for n in range(1, 60)]

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lens.ingest(paths, workers=2, progress=interrupt)
    assert not lens.path.exists()


KILL = """
import os, sys, appalens
from appalens.store.database import Database
execute = Database.execute
def dying(self, name, *part, **values):
    result = execute(self, name, *part, **values)
    if name == sys.argv[3]:
        os.kill(os.getpid(), 9)
    return result
Database.execute = dying
appalens.open(sys.argv[1]).ingest(sys.argv[2])
"""


@pytest.mark.parametrize(
    ("step", "left"), [("store/add_spans", 1), ("store/drop_copies", 3), ("model/appa/30_checks", 3)]
)
def test_a_killed_import_leaves_all_or_nothing(lens, tmp_path, step, left):
    lens.ingest(write(tmp_path / "first", 1))
    path = write(tmp_path / "second", 1, 2, 3, 3)
    killed = subprocess.run(
        [sys.executable, "-c", KILL, lens.path, path, step], env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    assert (killed.returncode, checks(lens)) == (-signal.SIGKILL, left)
    lens.ingest(path)
    assert checks(lens) == lens.sql("SELECT count(*) FROM spans").item() == 3


def test_stores_that_cannot_be_used(cli, lens, tmp_path, monkeypatch):
    def complaint(*words):
        done = cli(*words)
        assert (done.exit_code, done.stderr.count("\n")) == (2, 1)
        return done.stderr

    assert "no store at" in complaint("denials")
    path = write(tmp_path / "spans", 1)
    assert "data file" in complaint("ingest", path, "--db", tmp_path / "store.json")
    (tmp_path / "text.duckdb").write_text("x" * 20_000)
    assert "cannot open" in complaint("ingest", path, "--db", tmp_path / "text.duckdb")
    duckdb.connect(tmp_path / "other.duckdb").close()
    assert "not an appalens store" in complaint("ingest", path, "--db", tmp_path / "other.duckdb")

    lens.ingest(path)
    hold = f"import duckdb; c = duckdb.connect({str(lens.path)!r}); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(store_file, "LOCK_WAIT_S", 0.1)
            assert "locked" in complaint("denials")
        threading.Timer(0.3, holder.kill).start()
        assert checks(lens) == 1  # a lock that ends soon is waited for

    with duckdb.connect(lens.path) as connection:
        connection.execute("UPDATE meta SET value = '99' WHERE key = 'format_version'")
    assert "upgrade appalens" in complaint("denials")


def test_a_store_built_by_other_sql_is_rebuilt(lens, tmp_path):
    lens.ingest(write(tmp_path / "spans", 1))
    with duckdb.connect(lens.path) as connection:
        connection.execute("DROP VIEW checks; CREATE TABLE checks AS SELECT 1; CREATE TABLE mine AS SELECT 7")
        connection.execute("UPDATE meta SET value = 'older' WHERE key = 'model'")
    assert appalens.open(lens.path).sql("SELECT tool, (FROM mine) FROM checks").rows() == [("Read", 7)]


def test_small_files_are_decoded_together_and_judged_apart(lens, tmp_path):
    """One holds a value that fits no column, and one is refused after it gave rows."""
    folder = tmp_path / "in"
    folder.mkdir()
    for number in range(4):
        traffic = Traffic(first_id=10 * number + 1).check("a", f"tool{number}")
        traffic.spans[0]["kind"] = 2**40 if number == 1 else 1
        if number == 2:
            traffic.check("a", "second").check("a", "third")
        groups = [request("Spans", [span])["resourceSpans"][0] for span in traffic.spans]
        (folder / f"{number}.json").write_text(json.dumps({"resourceSpans": groups}))
    with mock.patch.object(limits, "MESSAGE_RECORDS", 2):
        summary = lens.ingest(folder)
    assert summary.select("new", "rejected").rows() == [(1, 0), (0, 1), (0, 0), (1, 0)]
    stored = lens.sql("SELECT tool, right(path, 6) FROM raw_spans JOIN raw_sources USING (source_id)")
    assert sorted(stored.rows()) == [("tool0", "0.json"), ("tool3", "3.json")]


def test_a_files_buffers_are_freed_before_the_next_is_read(tmp_path):
    for number in range(20):
        (tmp_path / f"{number}.gz").write_bytes(
            gzip.compress(lines([batch(number)]) if number % 2 else b"notes")
        )
    rules = ContentRules()
    parts = [sources.Part(file, 0, file.size) for file in sources.find([str(tmp_path)], rules)]

    def buffers():
        return sum(type(held) is io.BufferedReader for held in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = buffers()
        decoded = decoding.decode_parts(parts, decoding.Job(rules, tmp_path, {}))
        assert (len(decoded), buffers()) == (20, before)
    finally:
        gc.enable()
