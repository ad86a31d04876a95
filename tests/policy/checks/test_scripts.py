import json
import os
import re

import pytest
from policy_texts import SUSPICIOUS, TRUSTED, needs, policy, text, tool

from appalens.errors import InputError
from appalens.policy.checks.scripts import parse_script
from appalens.policy.checks.testing import run_steps
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.loading.load import load_policy

CLINIC = text(
    tool("mcp/chart/open(ward:psych|*-locked)", delta={"audience": ["self"]}, effects=["opened"]),
    tool("mcp/chart/open", delta={"audience": ["nurse@clinic.example"]}, effects=["opened"]),
    tool("mcp/fax/receive", delta={"trust": "fax"}),
    tool("mcp/pager/page", requires=needs("$who")),
    tool("mcp/news/post", requires=needs("public"), tags=["press"]),
    tool("mcp/lab/order", requires={"trust": "staff", "effects": {"contains": ["opened"]}}),
    tool(
        "mcp/drug/give",
        requires={"effects": {"excludes": ["given"]}, "attention": ["dose"]},
        effects=["given"],
    ),
    trust_chain=["web", "fax", "staff"],
    authority=[{"name": "doctor", "permits": {"attention": ["dose"]}}],
    sanitizer=[
        {
            "name": "blur",
            "on": ["tool_input"],
            "tags": ["press"],
            "permits": {"audience": {"from": ["nurse@clinic.example"], "to": ["public"]}},
        },
        {"name": "retype", "on": ["tool_output"], "permits": {"trust": {"from": "fax", "to": "staff"}}},
    ],
    deployment={"confined_results": ["mcp/fax/receive", "mcp/chart/open"]},
)

ROUND = """\
# Nothing is ordered before a chart was opened.
mcp/lab/order {}
expect deny

mcp/chart/open {
  # a comment inside a call
  ward: ["psych", "east-locked"]
}
expect withhold
mcp/news/post {}
expect allow
mcp/chart/open {
  ward: "east"
}
mcp/pager/page {
  who: "nurse@Clinic.example"
}
expect allow
mcp/pager/page {
  who: "porter@clinic.example"
}
expect deny
mcp/news/post {}
expect sanitizer blur
mcp/fax/receive {}
expect sanitizer retype
appa/do_something {
  requires: {"trust": "staff"}
}
expect allow
mcp/drug/give {}
expect authority doctor
mcp/drug/give {}
expect deny
mcp/fax/receive {}
expect allow
mcp/lab/order {}
expect deny
"""


def outcomes(loaded, script):
    return [row.outcome for row in run_steps(Evaluator(loaded), parse_script("t.appa", script))]


def assert_passes_only_as_written(loaded, script):
    """Returns the number of expectations."""
    assert set(outcomes(loaded, script)) == {"passed"}
    expectations = list(re.finditer(r"^expect (.*)$", script, re.MULTILINE))
    for found in expectations:
        others = {"allow", "deny", "authority", "authority stranger", "sanitizer stranger"}
        # A narrowing that can be sanitized or withheld can also be accepted.
        same = {found[1].split()[0], "allow" if found[1].startswith(("sanitizer", "withhold")) else ""}
        for other in others - same:
            assert outcomes(loaded, script[: found.start(1)] + other)[-1] == "failed", (found, other)
    return len(expectations)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "appa.toml").write_text(CLINIC)
    (tmp_path / "tests/deep").mkdir(parents=True)
    (tmp_path / "tests/deep/round.appa").write_text(ROUND)
    return tmp_path / "appa.toml", tmp_path / "tests"


def test_steps_pass_and_fail_when_their_expectation_is_changed(files):
    assert assert_passes_only_as_written(load_policy(files[0]), ROUND) == 12


def test_the_reference_steps_pass_and_fail_when_their_expectation_is_changed(samples):
    scripts = (samples / "appa-policies").glob("*/*.appa")
    counts = [
        assert_passes_only_as_written(
            load_policy(s.with_name("appa.toml"), generation="0.44.0"), s.read_text()
        )
        for s in scripts
    ]
    assert sum(counts) == 42


def test_the_command_reads_folders_and_files_as_windows_saves_them(cli, files):
    clean = cli("policy", "test", *files, "--format", "json")
    rows = json.loads(clean.stdout)
    assert (clean.exit_code, len(rows)) == (0, 13)
    assert rows[0] == {
        "file": str(files[1] / "deep/round.appa"), "line": 2, "tool": "mcp/lab/order", "expected": "deny",
        "got": "deny", "outcome": "passed", "rule": "appa.toml:13", "detail": "prior (opened)",
    }  # fmt: skip
    for path in (files[0], files[1] / "deep/round.appa"):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert cli("policy", "test", *files, "--format", "json").stdout == clean.stdout


def test_a_failed_step_ends_its_file_and_exits_1(cli, files):
    (files[1] / "bad.appa").write_text("mcp/drug/give {}\nexpect deny\nmcp/news/post {}\nexpect allow")
    result = cli("policy", "test", *files, "--format", "json")
    rows = json.loads(result.stdout)
    assert (result.exit_code, len(rows)) == (1, 14)
    assert (rows[0]["got"], rows[0]["outcome"]) == ("authority doctor", "failed")
    assert "steps not run: 1" in result.stderr


def test_a_call_without_a_rule_is_no_denial():
    assert outcomes(policy(), "mcp/a/b {}\nexpect deny") == ["failed"]


def test_a_step_that_needs_a_service_is_undecided_and_the_service_is_not_run(cli, tmp_path):
    marker = tmp_path / "ran"
    (tmp_path / "appa.toml").write_text(
        text(
            tool("mcp/sh/run", annotator="judge"),
            tool("mcp/git/push", requires=TRUSTED),
            tool("mcp/law/read", delta={"audience": ["@legal"]}),
            tool("mcp/mail/send", requires=needs("$to")),
            annotator=[{"name": "judge"}],
            top={"externals": {"annotators": {"judge": {"command": ["touch", str(marker)]}}}},
        )
    )
    steps = "{} {{}}\nexpect allow\n"
    (tmp_path / "a.appa").write_text(
        "".join(map(steps.format, ["mcp/sh/run", "mcp/git/push", "mcp/law/read"]))
    )
    (tmp_path / "b.appa").write_text(
        steps.format("mcp/law/read") + 'mcp/mail/send {\nto: "bo"\n}\nexpect deny'
    )
    result = cli("policy", "test", tmp_path / "appa.toml", tmp_path, "--format", "json")
    assert [(row["outcome"], row["detail"]) for row in json.loads(result.stdout)] == [
        ("undecided", "depends on an annotator's answer"),
        ("undecided", "depends on an annotator's answer"),
        ("passed", None),
        ("passed", "narrows"),
        ("undecided", "depends on who belongs to an audience, or who the session's user is"),
    ]
    assert result.exit_code == 0 and "3 of 5 steps are undecided" in result.stderr
    assert cli("policy", "test", tmp_path / "appa.toml", tmp_path, "--strict").exit_code == 1
    assert not marker.exists()


def test_a_step_that_hangs_on_the_generation_says_so(lens, tmp_path):
    (tmp_path / "appa.toml").write_text(text(tool("mcp/a/b", requires=TRUSTED, delta=SUSPICIOUS)))
    (tmp_path / "t.appa").write_text("mcp/a/b {}\nexpect allow")
    rows = [
        lens.policy_test(tmp_path / "appa.toml", tmp_path, generation=each) for each in ("G2", "G3", None)
    ]
    assert [each["outcome"][0] for each in rows] == ["failed", "passed", "undecided"]
    assert "the version of OpenAPPA" in rows[2]["detail"][0]
    assert any("--generation" in note.for_terminal() for note in rows[2].notes)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("Bash {}", "t.appa:1: 'Bash' is not a canonical tool id"),
        ("\nmcp/a/b", "t.appa:2: a step opens with"),
        ('mcp/a/b { x: "1" }', "t.appa:1: a step opens with"),
        ("mcp/a/b {\nx: 1,\n}", "t.appa:2: 'x' must be one JSON value"),
        ("mcp/a/b {\nx: NaN\n}", "t.appa:2: 'x' must be one JSON value"),
        ("mcp/a/b {\nx: 1\nx: 2\n}", "t.appa:3: argument 'x' is repeated"),
        ("mcp/a/b {\nexpect allow", "t.appa:2: write one"),
        ("mcp/a/b {\nx: 1", "t.appa:1: this call is never closed"),
        ("expect allow", "t.appa:1: this expect line has no call"),
        ("mcp/a/b {}\nexpect allow\nexpect deny", "t.appa:3: this expect line has no call"),
        ("mcp/a/b {}\nexpect allow # sure", "t.appa:2: write expect allow"),
        ('\nappa/do_something {\nrequires: {"trust": 1}\n}', "t.appa:2: requires.trust must be a string"),
    ],
)
def test_a_syntax_error_has_its_place(script, message):
    with pytest.raises(InputError, match=re.escape(message)):
        outcomes(policy(), script)


def test_no_tests_is_an_error(cli, files, tmp_path):
    (tmp_path / "none").mkdir()
    (tmp_path / "empty.appa").write_text("# later\n")
    for name, cause in [
        ("none", "holds no .appa file"),
        ("empty.appa", "has no steps"),
        ("gone", "No such file"),
    ]:
        result = cli("policy", "test", files[0], tmp_path / name)
        assert (result.exit_code, result.stderr.count("\n")) == (2, 1) and cause in result.stderr


@pytest.mark.parametrize("code", [0, 1, 2])
def test_replay_relays_the_users_own_appa(cli, files, tmp_path, monkeypatch, code):
    (tmp_path / "appa").write_text(
        f'#!/bin/sh\necho "$@" "$APPA_BATTERIES_DIR"\necho oops >&2\nexit {code}\n'
    )
    (tmp_path / "appa").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    result = cli("policy", "test", *files, "--replay", "--batteries-dir", "cells")
    printed = f"replay --config {files[0]} {files[1]} cells\n"
    assert (result.exit_code, result.stdout, result.stderr) == (code, printed, "oops\n")
    as_json = cli("policy", "test", *files, "--replay", "--batteries-dir", "cells", "--format", "json")
    assert json.loads(as_json.stdout) == [{"exit_code": code, "output": printed}]


def test_replay_without_appa_says_so(cli, files, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = cli("policy", "test", *files, "--replay")
    assert result.exit_code == 2 and "no `appa` on PATH" in result.stderr
