"""Encoding, order, splitting and repetition of the input change no result."""

import random

import pytest
from otlp_files import LAYOUTS
from telemetry import Traffic, request

import appalens
from appalens.store import model
from appalens.store.database import Database

VIEWS = ("checks", "remedies", "external_calls", "failures", "hooks", "episodes", "reports", "decisions")


def traffic(rng, steps=150):
    """Random conversations that overlap in time, with some spans and logs lost."""
    made, offers = Traffic(), []
    for step in range(steps):
        root, tool = f"c{step // 8 + rng.randrange(3)}", rng.choice("ABC")
        made.policy = "p1" if step < steps / 2 else "p2"
        match rng.randrange(8):
            case 0 | 1:
                offers.append((root, f"o{step}"))
                made.block(root, tool, offers=[f"o{step}"], seconds=rng.random())
            case 2 if offers:
                made.remedy(*offers[-1], rng.choice(["executed", "declined"]))
            case 3:
                made.hook(rng.choice([root, root, ""]), outcome=rng.choice(["allowed", "refused"]))
            case 4:
                made.check(root, tool, error=rng.choice(["undeclared_tool", "storage"]))
            case 5:
                made.report(root, f"r{step}", "stuck")
            case _:
                made.check(
                    root, tool, seconds=rng.random(), externals=[("x", "answered", 0, 0.1)] * (step % 2)
                )
    made.logs = [log for log in made.logs if rng.random() > 0.1]
    made.spans = [span for span in made.spans if rng.random() > 0.1 or "offer" in str(span["events"])]
    return made


def contents(lens):
    found = {view: lens.sql(f"FROM {view} ORDER BY ALL").rows() for view in VIEWS}
    for view in ("spans", "logs"):
        found[view] = lens.sql(f"SELECT * EXCLUDE (format, file) FROM {view} ORDER BY record").rows()
    return found


def whole(made, folder):
    (folder / "whole").write_bytes(LAYOUTS["lines"](made.documents()))
    lens = appalens.open(folder / "whole.duckdb")
    lens.ingest(folder / "whole")
    return contents(lens)


@pytest.mark.parametrize("seed", range(4))
def test_any_delivery_gives_the_same_store(seed, lens, tmp_path):
    rng = random.Random(seed)
    made, requests = traffic(rng), []
    for signal, records, scope in (
        ("Spans", made.spans, "appa-runtime"),
        ("Logs", made.logs, "appa_telemetry"),
    ):
        pile = records + rng.sample(records, 30)
        rng.shuffle(pile)
        requests += [request(signal, pile[start::6], scope=scope) for start in range(6)]
    requests += rng.sample(requests, 3)
    rng.shuffle(requests)
    paths = [tmp_path / f"file-{number}" for number in range(6)]
    for number, path in enumerate(paths):
        path.write_bytes(LAYOUTS[rng.choice(list(LAYOUTS))](requests[number::6]))
    for group in (paths[:1], paths[1:4], paths[3:]):
        assert lens.ingest(group)["rejected"].sum() == 0
    assert contents(lens) == whole(made, tmp_path)


@pytest.mark.parametrize("seed", range(4))
def test_small_additions_equal_a_full_build(seed, load, tmp_path, monkeypatch):
    rng = random.Random(seed)
    made = traffic(rng)
    # Late arrivals: the newest records, and strays from anywhere.
    turn = {id(r): rng.choice([0] * 20 + [1, 2, 3]) for r in made.spans + made.logs}
    turn |= {id(r): rng.choice([1, 2, 3]) for r in made.spans[-20:] + made.logs[-20:]}
    turn |= {id(s): 0 for s in made.spans if "offer" in str(s["events"]) and seed % 2}
    ran, execute = [], Database.execute
    monkeypatch.setattr(
        Database, "execute", lambda db, *query, **v: ran.append(query[0]) or execute(db, *query, **v)
    )
    for number in range(4):
        spans, logs = ([r for r in records if turn[id(r)] == number] for records in (made.spans, made.logs))
        lens = load(request("Spans", spans), request("Logs", logs, scope="appa_telemetry"))
    assert contents(lens) == whole(made, tmp_path)
    assert "store/merge_affected" in ran or not seed % 2


def test_a_partial_build_merges_every_table_of_the_appa_model():
    appa = [model.sql_text(name) for name in model.files("appa")]
    tables = [line.split()[4] for text in appa for line in text.splitlines() if "REPLACE TABLE" in line]
    merged = model.sql_text("store/merge_affected")
    assert tables
    # A store with an event log is always built whole.
    of_event_logs = {
        "_histories",
        "_branch_steps",
        "_repeated_dispatches",
        "_policy_ids",
        "_origins_on_machines",
    }
    assert {table for table in tables if f"affected.{table}" not in merged} == of_event_logs


def test_copies_that_differ_are_settled_the_same_way_in_either_order(tmp_path):
    kept = []
    for order in (("allowed", "denied"), ("denied", "allowed")):
        lens = appalens.open(tmp_path / f"{order[0]}.duckdb")
        for outcome in order:
            (tmp_path / outcome).write_bytes(LAYOUTS["lines"](Traffic().check("a", "T", outcome).documents()))
            lens.ingest(tmp_path / outcome)
        kept.append(contents(lens))
    assert kept[0] == kept[1]
    assert len(kept[0]["checks"]) == 1
