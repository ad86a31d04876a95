"""`appalens demo` and `appalens notebook`."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import nbformat
import pytest
from jupyter_client import BlockingKernelClient

import appalens

TRUTH = json.loads(files("appalens.datasets").joinpath("truth.json").read_bytes())


def test_the_demo_store_has_each_policy_under_its_name_and_all_producers(demo_lens):
    for name in ("before", "after"):
        assert demo_lens.denials(policy=name)["checks"].item() == TRUTH[name]["checks"]
        assert demo_lens.policy_explain(policy=name)["rule"][0].startswith(f"{name}.toml:")
    assert set(demo_lens.sql("SELECT producer FROM decisions")["producer"]) == {"appa", "acp", "awp"}


def test_the_demo_reports_and_leaves_the_users_store_alone(cli, lens, demo_lens, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(demo_lens.path.parent, tmp_path / "appalens-demo")
    done = cli("demo")
    assert done.exit_code == 0
    for said in ("simulated data ·", "appalens-demo/review.html", "cd appalens-demo/coding", "policy change"):
        assert said in done.output
    assert re.findall(r"Id: (\w+)", done.output)[:3] == ["broken_guard"] * 3
    page = (folder / "review.html").read_text(encoding="utf-8")
    assert "review of simulated data" in page and "the web cannot push" in page
    assert list(tmp_path.iterdir()) == [folder]
    assert not lens.path.exists()  # which APPALENS_DB names


def test_a_second_demo_keeps_edits_and_restores_what_is_missing(demo_lens, tmp_path):
    folder = shutil.copytree(demo_lens.path.parent, tmp_path / "démo two")
    (folder / "after.toml").write_text("my draft")
    (folder / "coding/appa.toml").write_text("my patch")
    shutil.rmtree(folder / "policy-tests")
    shutil.rmtree(folder / "coding/data")
    again = appalens.demo(folder)
    assert (folder / "after.toml").read_text() == "my draft"
    assert (folder / "coding/appa.toml").read_text() == "my patch"
    assert (folder / "coding/data/appa.db").is_file()
    assert appalens.open(folder / "coding/appalens.duckdb").denials()["conversations"].item() == 100
    assert list((folder / "policy-tests").glob("*.appa"))
    assert again.denials()["checks"].item() == TRUTH["all"]["checks"]
    assert again.policy_explain(policy="after").equals(demo_lens.policy_explain(policy="after"))


@pytest.mark.parametrize(("target", "reason"), [(".", "holds other files"), ("review.html", "is a file")])
def test_the_demo_writes_nothing_among_other_files(cli, tmp_path, target, reason):
    (tmp_path / "review.html").write_text("mine")
    done = cli("demo", "-o", tmp_path / target)
    assert (done.exit_code, reason in done.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_notebooks_are_never_copied_over_an_edit(cli, tmp_path):
    def statuses():
        done = cli("notebook", "--no-launch", "-o", tmp_path / "mine", "--format", "json")
        return [row["status"] for row in json.loads(done.stdout)]

    assert statuses() == ["copied"] * 7
    first, second, *_ = sorted((tmp_path / "mine").iterdir())
    first.write_text("my work")
    second.unlink()
    assert statuses() == ["kept", "copied", *["unchanged"] * 5]
    assert first.read_text() == "my work"


def test_a_named_store_that_is_missing_is_not_replaced_by_the_demo(cli, tmp_path):
    done = cli("notebook", "-o", tmp_path / "mine", "--port", 0, "--no-browser")
    assert (done.exit_code, "no store at" in done.stderr) == (2, True)


def answers(base):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(base.rpartition(":")[2]))) == 0


DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def jupyterlab(folder, *words, stop=signal.SIGTERM):
    """Runs `appalens notebook` in `folder`, and gives its address and token."""
    private = {f"JUPYTER_{kind}_DIR": str(folder / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    with subprocess.Popen(
        [sys.executable, "-m", "appalens", "notebook", *words, "--port", "0", "--no-browser"],
        cwd=folder,
        env=os.environ | private,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            pattern = r"(http://127\.0\.0\.1:[1-9]\d*)/lab/tree/1-\S+\?token=(\w+)"
            base, token = next(filter(None, (re.search(pattern, line) for line in process.stderr))).groups()
            while not answers(base):  # it prints its address just before it listens
                assert process.poll() is None
                time.sleep(0.1)
            yield base, token
        finally:
            process.send_signal(stop)
            process.communicate()
    assert process.returncode == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_jupyterlab_serves_the_copies_on_loopback_behind_a_token(demo_lens, tmp_path, stop):
    with jupyterlab(tmp_path, "--db", demo_lens.path, stop=stop) as (base, token):
        with DIRECT.open(f"{base}/api/contents?token={token}") as answer:
            assert len(json.load(answer)["content"]) == 7
        with pytest.raises(urllib.error.HTTPError, match="403"):
            DIRECT.open(f"{base}/api/contents")
        [running] = (tmp_path / "RUNTIME").glob("jpserver-*.json")
        assert json.loads(running.read_text())["hostname"] == "127.0.0.1"
    assert not running.exists()  # JupyterLab removes it as it stops


def test_notebook_1_has_the_findings_of_the_command_line(demo_lens, cli, tmp_path, monkeypatch):
    """The store lies in another folder, so only the place where the user started has the guards."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    shutil.copy(demo_lens.path, "data")
    shutil.copy(demo_lens.path.with_name("appalens.toml"), ".")
    store = ("--db", "data/appalens.duckdb")
    cli("review", *store, "-o", "expected.json")

    with jupyterlab(tmp_path, *store) as (base, token):
        session = {"path": "1-maintenance-review.ipynb", "type": "notebook", "kernel": {"name": "python3"}}
        with DIRECT.open(f"{base}/api/sessions?token={token}", json.dumps(session).encode()) as answer:
            kernel_id = json.load(answer)["kernel"]["id"]
        connection = tmp_path / "RUNTIME" / f"kernel-{kernel_id}.json"
        while not connection.exists():
            time.sleep(0.1)
        kernel = BlockingKernelClient(connection_file=str(connection))
        kernel.load_connection_file()
        kernel.wait_for_ready(120)
        cells = nbformat.read(f"appalens-notebooks/{session['path']}", 4).cells
        for code in [*(cell.source for cell in cells if cell.cell_type == "code"), "review.save('got.json')"]:
            assert kernel.execute(code, reply=True)["content"]["status"] == "ok", code
        kernel.stop_channels()

    got, expected = (
        json.loads(Path(file).read_bytes()) for file in ("appalens-notebooks/got.json", "expected.json")
    )
    assert any("guard" in finding["id"] for finding in expected["findings"])
    assert (got["findings"], got["notes"]) == (expected["findings"], expected["notes"])
    assert "Read 4 guards" in Path("appalens-notebooks/review.html").read_text(encoding="utf-8")
