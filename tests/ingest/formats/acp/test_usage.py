"""Agents report tokens and cost in several ways, and do not say which."""

import json

import pytest
from acp_records import NOON_MS, rows

from appalens.datasets.acp_writer import Run


def session(name, *, tokens=(), costs=(), agent="demo-agent", start=NOON_MS, action="start"):
    run = Run(name, start, agent=agent).open(action)
    for counts in tokens:
        run.turn("go", tokens=counts)
    for cost in costs:
        run.turn("go", cost=cost)
    return run


def totals(turns):
    """Of turns that each take 70 tokens in and give 30 out."""
    return [(70 * turn, 30 * turn) for turn in range(1, turns + 1)]


@pytest.mark.parametrize("signal", ["logs", "spans"])
def test_tokens_as_session_totals(signal, load):
    runs = [
        session("totals", tokens=totals(6), agent="a"),
        session("restart", tokens=totals(9) + totals(3), agent="b"),
        session("resumed", tokens=totals(6), agent="c"),
        session("resumed", tokens=totals(2), agent="c", start=NOON_MS + 60_000, action="resume"),
        session("long", tokens=totals(11), agent="f"),
        session("short, of that agent", tokens=totals(2), agent="f"),
        session("continued", tokens=totals(9)[3:], agent="g", action="resume"),
        session("short", tokens=totals(2), agent="d"),
        session("growing context", tokens=[(100 * n, 10 + n % 2) for n in range(1, 9)], agent="e"),
        session("by chance", tokens=totals(2), agent="e"),
    ]
    lens = load(*(record for run in runs for record in getattr(run, signal)))
    usage = lens.sessions("usage")
    assert sorted(
        usage.select("session_id", "total_tokens", "output_tokens", "tokens_reported_as").rows()
    ) == [
        ("by chance", 300, 90, "per_turn"),
        ("continued", 900, 270, "running_total"),
        ("growing context", 3684, 84, "per_turn"),
        ("long", 1100, 330, "running_total"),
        ("restart", 1200, 360, "running_total"),
        ("resumed", 800, 240, "running_total"),
        ("short", None, None, "unclear"),
        ("short, of that agent", 200, 60, "running_total"),
        ("totals", 600, 180, "running_total"),
    ]
    assert usage.filter(session_id="continued")["tokens_per_turn"].item() == 100  # its first report is 400
    notes = " ".join(usage.notes)
    assert "read as session totals and not added up: 6" in notes
    assert "because their counts may be session totals: 1" in notes
    assert "If they are per turn, they add up to 300." in notes


def test_a_running_cost_that_restarts(load):
    lens = load(*session("s", costs=[2, 4, 5, 9, 1, 3, 3.5]).logs)
    assert lens.sessions().select("cost_usd", "cost_reported_as").rows() == [(12.5, "running_total")]
    assert rows(lens, "SELECT cost_usd FROM acp_turns WHERE cost_restarted") == [(1,)]
    assert "read as restarted" in " ".join(lens.sessions().notes)


@pytest.mark.parametrize("signal", ["logs", "spans"])
def test_a_cost_that_may_hold_other_turns_counts_only_for_the_session(signal, load):
    resumed = session("resumed", costs=[50, 52, 54], action="resume")
    gap = session("gap", costs=[2, 4, None, 8, 10], start=NOON_MS + 60_000)
    lens = load(*getattr(resumed, signal), *getattr(gap, signal))
    columns = ("session_id", "cost_usd", "turns_with_cost", "cost_per_turn_usd")
    assert lens.sessions().select(columns).rows() == [("resumed", 54, 2, 2), ("gap", 10, 3, 2)]
    assert lens.sessions("day")["cost_usd"].to_list() == [14, 50]  # the second row has no day
    assert lens.sessions("total", since="2020-01-01")["cost_usd"].item() == 14
    assert "cannot be told from those of earlier turns: 2" in " ".join(lens.sessions().notes)


def without_usage(spans):
    for span in spans:
        span["attributes"] = {k: v for k, v in span["attributes"].items() if not k.startswith("acp.usage.")}
    return spans


@pytest.mark.parametrize("with_spans", [False, True])
def test_other_currencies_are_never_added_to_dollars(with_spans, load):
    euros = session("euros", costs=[0.25, 0.75])
    logs = json.loads(json.dumps(euros.logs).replace("USD", "EUR"))
    spans = without_usage(euros.spans) if with_spans else []
    lens = load(*logs, *spans, *session("dollars", costs=[2], start=NOON_MS + 60_000).logs)
    columns = ("cost_usd", "cost", "cost_currency")
    assert lens.sessions().select(columns).rows() == [(None, 0.75, "EUR"), (2, 2, "USD")]
    total = lens.sessions("total")
    assert total.select(columns).rows() == [(2, None, None)]
    assert "never added to dollars: 0.75 EUR" in " ".join(total.notes)


@pytest.mark.parametrize("with_spans", [False, True])
def test_usage_in_the_place_of_the_second_version(with_spans, load):
    run = session("s", tokens=[(40, 2)])
    (reply,) = (log for log in run.logs if "stopReason" in log["body"])
    update = json.loads(reply["body"])["result"] | {"sessionUpdate": "state_update", "state": "idle"}
    reply["body"] = json.dumps({"method": "session/update", "params": {"sessionId": "s", "update": update}})
    del reply["attributes"]["acp.protocol.id"]
    reply["attributes"] |= {"acp.protocol.method": "session/update", "acp.session.id": "s"}
    lens = load(*run.logs, *(without_usage(run.spans) if with_spans else []))
    assert rows(lens, "SELECT total_tokens, stop_reason FROM acp_turns") == [(42, "end_turn")]
