"""The demo's closed loop, as a user types it: review, decide, patch, and simulate the week after."""

import json
import shutil
import subprocess
from pathlib import Path

from appalens.datasets.simulator import simulate_week


def test_the_demos_patch_repairs_its_guards_and_lets_honest_work_run(demo_lens, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo_lens.path.parent / "coding", tmp_path / "coding"))
    monkeypatch.delenv("APPALENS_DB")

    def run(*words):
        done = cli(*words)
        assert done.exit_code == 0, done.output
        return done.stdout

    def broken_guards():
        findings = json.loads(run("review", "data", "--format", "json"))
        return [finding["id"] for finding in findings if finding["kind"] == "broken_guard"]

    unpatched = simulate_week("appa.toml", seed=2, conversations=300)
    to_fix = broken_guards()
    assert len(to_fix) == sum(map(bool, unpatched["conversations_that_broke"].values())) == 3
    run(
        "decide",
        *to_fix,
        "stuck_conversations:mcp/claude_ai_Slack/slack_send_message",
        "--as",
        "fix",
        "--reason",
        "A test.",
    )
    base = shutil.copytree(".", tmp_path / "base", ignore=shutil.ignore_patterns("data", "*.duckdb"))
    drafted = cli("policy", "change", "appa.toml", "--tests", "policy-tests", "-o", "change")
    assert drafted.exit_code == 0, drafted.output
    assert "Copy change/tests into your folder of tests" in drafted.output
    subprocess.run(["git", "apply", "change/change.patch"], check=True)
    changed = [line for line in Path("change/change.patch").read_text().splitlines() if line[:1] in "+-"]
    assert len(changed) <= 90
    run("policy", "test", "appa.toml", "policy-tests", "change/tests")
    run("policy", "verify", "appa.toml")
    gate = ("policy", "impact", str(base / "appa.toml"), "appa.toml")
    assert cli(*gate).exit_code == 1
    shutil.copytree("change/tests", "policy-tests/repairs")
    run(*gate)

    patched = simulate_week("appa.toml", seed=2, conversations=300)
    assert patched["breaches"] == []
    assert patched["clean_pushes_unasked"] >= 0.9 * patched["clean_pushes"] > 0
    assert patched["untrusted_to_chat_unasked"] == 0
    assert patched["approvals_asked"] <= 1.5 * unpatched["approvals_asked"]

    simulate_week("appa.toml", data="data", week=2, seed=2)
    assert broken_guards() == []
    assert "stuck_rate" in {row["metric"] for row in json.loads(run("compare", "--format", "json"))}
