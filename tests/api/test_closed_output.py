"""The exit status of a command whose reader has gone, as in `appalens ... | head`."""

import os
import subprocess
import sys

import pytest
from telemetry import Traffic


def status_with_no_reader(*words):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as output:
        command = [sys.executable, "-m", "appalens", *map(str, words)]
        return subprocess.run(command, input=b"y\n", stdout=output, stderr=subprocess.PIPE).returncode


@pytest.mark.parametrize(("words", "status"), [("denials", 0), ("forget --conversation a", 2)])
def test_only_a_command_that_had_its_answer_succeeds(load, words, status):
    lens = load(*Traffic().check("a", "Read").documents())
    assert status_with_no_reader(*words.split(), "--db", lens.path) == status
    assert lens.denials()["checks"].item() == 1


def test_a_failed_replay_does_not_pass(tmp_path, monkeypatch):
    appa = tmp_path / "appa"
    appa.write_text("#!/bin/sh\necho 'FAILED a.appa'\necho '1 failed' >&2\nexit 1\n")
    appa.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "appa.toml").write_text("[policy]\nversion = 2\n")
    (tmp_path / "a.appa").write_text("")
    assert (
        status_with_no_reader("policy", "test", tmp_path / "appa.toml", tmp_path / "a.appa", "--replay") != 0
    )
