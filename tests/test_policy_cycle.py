"""The walk of docs/policy-cycle.md, on the demo, as a reader types it."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

PAGE = (Path(__file__).parents[1] / "docs" / "policy-cycle.md").read_text(encoding="utf-8")


def test_the_demo_goes_from_its_review_to_a_patch_that_keeps_its_guards(
    cli, demo_lens, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(demo_lens.path.parent, tmp_path / "demo"))
    monkeypatch.delenv("APPALENS_DB")
    assert cli("policy", "verify", "after.toml").exit_code == 1
    lines = "".join(re.findall(r"(?ms)^```\w+\n(.*?)^```", PAGE)).splitlines()
    printed, shown = "", []
    for line in lines:
        if line.startswith("git "):
            subprocess.run(shlex.split(line), check=True, capture_output=True)
        elif line.startswith("appalens "):
            done = cli(*shlex.split(line)[1:])
            assert done.exit_code == 0, f"{line}\n{done.output}"
            assert "The decision is written, but" not in done.output
            printed += done.stdout
        elif line != "...":
            shown.append(line)
    assert [line for line in shown if line not in printed] == []
    assert len(Path("change/pull-request.md").read_text(encoding="utf-8").splitlines()) < 80
