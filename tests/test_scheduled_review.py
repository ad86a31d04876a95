"""The weekly workflow in docs/guards.md, run by bash in a repository of the demo's policies."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest
import yaml

PAGE = Path(__file__).parents[1] / "docs" / "guards.md"
PULL_REQUEST, WEEKLY = re.findall(r"(?ms)^```yaml\n(.*?)^```", PAGE.read_text(encoding="utf-8"))
STEPS = {
    each["name"]: each["run"] for each in yaml.safe_load(WEEKLY)["jobs"]["review"]["steps"] if "name" in each
}
DATA = Path(str(files("appalens.datasets")))

# Stands in for GitHub: lists the artifacts in artifacts.json, and downloads those of run N from the folder N.
GH = """#!/bin/bash
if [ "$1" = api ]; then jq -r "$4" "$SERVER/artifacts.json"; else cp -r "$SERVER/$3" "$7"; fi
"""


def artifact(run, branch="main", repository=1):
    origin = {"id": run, "head_branch": branch, "head_repository_id": repository, "repository_id": 1}
    return {"expired": False, "created_at": f"2026-01-0{run}T00:00:00Z", "workflow_run": origin}


@pytest.mark.skipif(not all(map(shutil.which, ["bash", "git", "jq"])), reason="needs bash, git and jq")
def test_the_job_gives_the_texts_carries_the_review_and_gates(tmp_path, demo_lens):
    server, repository = tmp_path / "server", tmp_path / "repository"
    shutil.copytree(DATA / "policy-tests", repository / "policy-tests")
    shutil.copytree(DATA / "telemetry", repository / "telemetry")
    demo_lens.review(producer="appa", output=server / "2" / "review.json")
    (server / "gh").write_text(GH)
    (server / "gh").chmod(0o755)
    environment = {
        "PATH": os.pathsep.join([str(server), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "HOME": str(tmp_path),
        "SERVER": str(server),
        "GITHUB_REF_NAME": "main",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
    }

    def run(script, expected=0):
        done = subprocess.run(["bash", "-ec", script], cwd=repository, env=environment, capture_output=True)
        assert done.returncode == expected, done.stderr.decode()

    run("git init -q && git config user.name test && git config user.email test@example.com")
    for name in ("before", "after"):
        shutil.copy(DATA / f"{name}.toml", repository / "appa.toml")
        run(f"git add appa.toml && git commit -qm {name}")

    (server / "artifacts.json").write_text('{"artifacts": []}')
    run(STEPS["Fetch the last review"])
    assert not (repository / "last").exists()
    artifacts = [artifact(1), artifact(2), artifact(3, branch="other"), artifact(4, repository=2)]
    (server / "artifacts.json").write_text(json.dumps({"artifacts": artifacts}))
    run(STEPS["Fetch the last review"])

    run(STEPS["Write the review"])
    first = json.loads((repository / "review.json").read_bytes())["findings"][0]
    assert (first["kind"], first["trend"]) == ("opened_flow", "same")
    assert "since the last review" in (tmp_path / "summary.md").read_text(encoding="utf-8")

    gate = STEPS["The last change made nothing worse"]
    run(gate)
    sides = json.loads((DATA / "truth.json").read_bytes())["policy_ids"]
    run(gate.replace("compare", f"compare --before {sides['after']} --after {sides['before']}"), expected=1)

    loosening = STEPS["Nothing was loosened without a review"]
    run(f"git tag policy-reviewed HEAD~\n{loosening}", expected=1)
    run(f"git worktree remove reviewed && git tag -f policy-reviewed\n{loosening}")


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
@pytest.mark.parametrize("workflow", [PULL_REQUEST, WEEKLY], ids=["pull request", "weekly"])
def test_each_workflow_passes_actionlint(workflow):
    done = subprocess.run(["actionlint", "-"], input=workflow, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout
