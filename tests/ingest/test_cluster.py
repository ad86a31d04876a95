"""Ingest on a real Dask scheduler with two worker processes, all on the loopback address."""

import os
import signal
import socket

import pytest
from otlp_files import lines
from telemetry import Traffic

import appalens
from appalens.ingest import decoding

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    for number in range(1, 41):
        traffic = Traffic(first_id=1000 * (number % 37))  # the last three files are repeats
        for call in range(50):
            traffic.check(f"c{number % 37}", "Read", "denied" if call % 5 == 0 else "allowed")
        (folder / f"{number}.jsonl").write_bytes(lines(traffic.documents()))
    return folder


@pytest.fixture
def client():
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "threads_per_worker": 1}
    addresses = {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "worker_dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, **settings, **addresses) as cluster,
        cluster.get_client() as client,
    ):
        yield client


def contents(lens):
    return [lens.sql(f"FROM {view} ORDER BY trace_id").rows() for view in ("spans", "logs", "checks")]


@pytest.mark.parametrize("kill", [False, True])
def test_the_store_equals_the_local_one(client, files, lens, tmp_path, monkeypatch, kill):
    monkeypatch.setattr(decoding, "TASK_FILES", 1)
    victims = list(client.run(os.getpid).values())[: int(kill)]

    def progress(done, total):
        if victims and 0 < done < total:
            os.kill(victims.pop(), signal.SIGKILL)

    lens.ingest(files, scheduler=client.scheduler.address, progress=progress)
    local = appalens.open(tmp_path / "local.duckdb")
    local.ingest(files)
    assert not victims
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) >= 40
    assert contents(lens) == contents(local)
    assert lens.denials().select("checks", "denied").row(0) == (37 * 50, 37 * 10)


def test_a_scheduler_that_does_not_answer(cli, files, monkeypatch):
    monkeypatch.setattr("appalens.ingest.decoding.CONNECT_S", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = cli("ingest", files, "--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert (done.exit_code, "cannot reach" in done.stderr) == (2, True)
