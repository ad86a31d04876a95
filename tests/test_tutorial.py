"""The walk of docs/tutorial.md, on the demo, as a reader types it."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text(encoding="utf-8")
WALK = PAGE[PAGE.index("```sh") :]  # the block before it has placeholders


def lines_of(language):
    blocks = re.findall(rf"(?ms)^```{language}\n(.*?)^```", WALK)
    return "".join(blocks).replace("\\\n", "").splitlines()


def test_the_demo_goes_from_its_review_to_a_patch_that_keeps_its_guards(
    cli, demo_lens, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("APPALENS_DB")
    shutil.copytree(demo_lens.path.parent, "appalens-demo")  # saves the loading
    assert cli("policy", "verify", "appalens-demo/coding/appa.toml").exit_code == 1

    printed = ""
    for line in lines_of("sh"):
        program, *words = shlex.split(line)
        if program == "cd":
            monkeypatch.chdir(*words)
        elif program == "appalens":
            done = cli(*words)
            assert done.exit_code == 0, f"{line}\n{done.output}"
            assert "The decision is written, but" not in done.output
            printed += done.stdout
        else:
            program = {"cp": "cp", "git": "git", "python": sys.executable}[program]
            subprocess.run([program, *words], check=True, capture_output=True)

    assert [line for line in lines_of("text") if line != "..." and line not in printed] == []
    assert len(Path("change/pull-request.md").read_text(encoding="utf-8").splitlines()) < 80
    assert "Got worse" not in done.stdout
    findings = json.loads(cli("review", "--since", "2026-10-26", "--format", "json").stdout)
    assert findings[0]["id"] == "secret_sent"
    assert "broken_guard" not in {each["kind"] for each in findings}
