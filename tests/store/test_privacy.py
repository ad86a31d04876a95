"""A forgotten conversation that resumes, a second load with redaction, and who may read the store's files."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from acp_records import NOON_MS, otlp_logs
from awp_files import stored_text
from log_rows import READ, SEND, Root, database, stderr_check
from reviews import every
from telemetry import Traffic

from appalens.datasets.acp_writer import Run
from appalens.errors import UsageError
from appalens.store import settling

DAY = 86_400
SECOND_DAY = "2026-09-22"


def start():
    return Traffic().check("cc:resumed", "mcp/files/read").check("cc:over", "mcp/files/read").documents()


def continuation():
    return Traffic(first_id=500).check("cc:resumed", "mcp/mail/send", at=30 * DAY).documents()


def tools(lens):
    return sorted(lens.sql("SELECT conversation, tool FROM checks").rows())


def kinds(lens):
    return {finding["kind"] for finding in every(lens.review())}


def test_a_conversation_that_resumes_comes_back_and_says_if_its_start_is_missing(load):
    load(*start()).forget(before=SECOND_DAY, yes=True)

    lens = load(*continuation())
    assert tools(lens) == [("cc:resumed", "mcp/mail/send")]
    assert "forgotten_went_on" in kinds(lens)

    load(*start())
    assert tools(lens) == [("cc:resumed", "mcp/files/read"), ("cc:resumed", "mcp/mail/send")]
    assert "forgotten_went_on" not in kinds(lens)

    lens.forget(conversation="cc:resumed", yes=True)
    assert tools(load(*start(), *continuation())) == []


def test_a_conversation_that_was_forgotten_by_id_stays_out_and_is_reported(load):
    load(*start()).forget(conversation="cc:resumed", yes=True)
    assert "forgotten_went_on" not in kinds(load(*start()))

    lens = load(*continuation())
    assert tools(lens) == [("cc:over", "mcp/files/read")]
    assert "forgotten_went_on" in kinds(lens)


@pytest.mark.parametrize("has_times", [True, False])
def test_a_growing_event_log_gives_the_whole_resumed_conversation(lens, tmp_path, has_times):
    resumed, over = Root("cc:resumed"), Root("cc:over")
    resumed.result(resumed.allow(READ, call_id="c1"))
    over.result(over.allow(READ, call_id="c2"))
    data = database(tmp_path / "data" / "appa.db", resumed, over).parent
    lines = stderr_check(1, "cc:resumed", READ, "allowed", "c1") + stderr_check(
        2, "cc:over", READ, "allowed", "c2"
    )
    (data / "runtime.stderr.log").write_text(lines)
    lens.ingest(data)
    assert lens.forget(before="2026-10-21", yes=True).height == 2

    resumed.allow(SEND, call_id="c3")
    database(data / "appa.db", resumed, over)
    if has_times:
        later = stderr_check(3, "cc:resumed", SEND, "allowed", "c3").replace("2026-10", "2026-12")
        (data / "runtime.stderr.log").write_text(lines + later)
    lens.ingest(data)

    assert tools(lens) == sorted([("cc:resumed", READ), ("cc:resumed", SEND)])
    assert "cc:over" not in stored_text(lens)


def test_an_id_that_two_machines_share_goes_on_both(lens, tmp_path):
    for machine in ("a", "b"):
        (log := tmp_path / f"{machine}.log").write_text(stderr_check(1, "cc:same", READ, "allowed", machine))
        lens.ingest(log, machine=machine)
    with pytest.raises(UsageError, match="'cc:same@a' is a part of the conversation 'cc:same'"):
        lens.forget(conversation="cc:same@a")
    assert lens.forget(conversation="cc:same", yes=True)["conversation", "decisions"].rows() == [
        ("cc:same", 2)
    ]


def test_the_shared_case_of_a_resumed_conversation(lens, samples, tmp_path):
    case = shutil.copytree(samples / "cases" / "privacy" / "forget-resumed", tmp_path / "case")
    lens.ingest(case / "june")
    lens.forget(before="2026-09-01", yes=True)
    lens.ingest(case / "today")
    assert [each["kind"] for each in every(lens.review(config=case / "appalens.toml"))] == ["broken_guard"]


SECRET = "tulip7Quay"


def files_with_the_secret(folder):
    """It is in ids, a resource, content, an event log's arguments, and two formats of one record."""
    root = Root(f"cc:{SECRET}")
    root.allow(READ, {"path": SECRET}, call_id="c1")
    database(folder / "appa.db", root)
    (folder / "runtime.stderr.log").write_text(stderr_check(1, f"cc:{SECRET}", READ, "allowed", "c1"))
    session = Run("s1", NOON_MS).open().turn(f"use {SECRET}")
    session.write(folder / "acp" / "runtime.log")
    traffic = Traffic(resource={"owner": SECRET}).check(f"otlp:{SECRET}", "Read")
    return session, traffic.report(f"otlp:{SECRET}", "r1", f"saw {SECRET}").documents()


@pytest.mark.parametrize(
    ("first", "content"), [({}, "none"), ({}, "summary"), ({"redact": "something else"}, "full")]
)
def test_loading_again_with_redaction_leaves_none_of_the_old_text(lens, load, tmp_path, first, content):
    session, documents = files_with_the_secret(tmp_path / "data")
    lens.ingest(tmp_path / "data", content="full", **first)
    load(*documents, otlp_logs(session.logs), content="full", **first)
    assert SECRET in stored_text(lens)

    lens.ingest(tmp_path / "data", content=content, redact=SECRET)
    load(*documents, redact=SECRET)

    assert SECRET.encode() not in lens.path.read_bytes()
    assert SECRET not in stored_text(lens)
    assert lens.sql("SELECT count(*), count(DISTINCT conversation) FROM checks").row(0) == (2, 2)
    assert ("use [redacted]" in lens.sql("FROM content")["text"]) == (content != "none")


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away")
def test_a_store_that_is_written_anew_keeps_its_owner_and_mode(load):
    lens = load(*start())
    os.chown(lens.path, 1234, 4321)
    lens.path.chmod(0o640)
    lens.forget(conversation="cc:over", yes=True)
    facts = lens.path.stat()
    assert (facts.st_uid, facts.st_gid, facts.st_mode & 0o777) == (1234, 4321, 0o640)


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_the_write_ahead_log_is_as_private_as_the_store(load, lens, monkeypatch):
    load(*start())
    modes, settle, umask = [], settling._settle, os.umask(0o022)

    def look_and_settle(*given):
        modes.append(lens.path.with_suffix(".duckdb.wal").stat().st_mode & 0o777)
        return settle(*given)

    monkeypatch.setattr(settling, "_settle", look_and_settle)
    load(*continuation())
    assert (modes, os.umask(umask)) == ([0o600], 0o022)


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_sigterm_leaves_no_scratch_folder(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    words = [
        sys.executable,
        "-m",
        "appalens",
        "ingest",
        "-",
        "--db",
        tmp_path / "s.duckdb",
        "--scratch",
        scratch,
    ]
    with subprocess.Popen(words, stdin=subprocess.PIPE) as process:
        while not any(scratch.iterdir()) and process.poll() is None:
            time.sleep(0.05)
        time.sleep(0.2)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) != 0
    assert list(scratch.iterdir()) == []
