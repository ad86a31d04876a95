"""The views over OpenAPPA's records, however few of each record's copies arrived."""

import copy

import pytest
from telemetry import Traffic, attributes, rows, store_of


def view(lens, name, conversation, columns):
    return lens.sql(
        f"SELECT {columns} FROM {name} WHERE conversation = '{conversation}' ORDER BY time"
    ).rows()


def rewrite(record, **changes):
    """Replaces attributes, named without `appa.` and with _ for dots. None removes one."""
    values = {"appa." + key.replace("_", "."): value for key, value in changes.items()}
    record["attributes"] = [a for a in record["attributes"] if a["key"] not in values] + attributes(values)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    t = Traffic()
    t.block("kinds", "A", "trust_floor", "includes").narrow("kinds", "B")
    t.check("kinds", "C", "denied", narrowing=False).check("kinds", "D", "denied")
    t.check("kinds", "E", gaps=["prior"]).check("kinds", "F", error="undeclared_tool")
    t.check("kinds", "G").lose("events", "logs")
    rewrite(t.spans[-1], outcome=None)

    t.check("text", "A", "denied", gaps=["x"])
    rewrite(t.spans[-1], policy_gaps='["trust_floor","attention"]', policy_narrowing="False", tool_call_id="")
    t.narrow("text", "B", offers=["o-text"])
    rewrite(t.spans[-1], policy_gaps="[]", policy_narrowing="true")
    rewrite(t.logs[-1], duration_seconds="0.25")

    t.block("halves", "A", offers=["h1"], seconds=0.2).lose("logs")
    t.block("halves", "B", offers=["h2"], seconds=0.3).lose("events")
    t.block("halves", "C", offers=["h3"], seconds=0.4).lose("events", "logs")
    t.block("halves", "D", offers=["h4"], seconds=0.1).in_hook("halves", "denied")
    del t.spans[-2]

    overlapping = [("a", "answered", 0.1, 0.3), ("b", "answered", 0.2, 0.1), ("c", "no_answer", 0.35, 0.15)]
    t.check("waits", "A", seconds=0.9, externals=[*overlapping, ("d", "answered", 0.7, 0.1)]).check(
        "waits", "B"
    )
    t.external("waits", "cleaner", role="sanitizer").lose("events", "logs")

    t.block("family", "A", trajectory="family:child").block("family", "A").check("family", "A")
    t.block("family", "A").block("family", "A")

    t.check("faults", "A", error="storage").store_fault("faults")
    t.check("faults", "B").store_fault("faults", "conflict").store_fault("faults", "conflict", before_ns=9000)
    t.check("faults", "C", error="undeclared_tool").store_fault("faults", "conflict")
    t.check("faults", "D", error="storage")
    rounded = Traffic(resource={"service.name": "appa-runtime", "via": "a back end"})
    rounded.logs = [copy.deepcopy(log) for log in t.logs if "appa.component" in str(log)]
    for log in rounded.logs:
        log["observedTimeUnixNano"] = str(int(log["observedTimeUnixNano"]) + 400)

    t.hook("moves", "session_start", "acked").block("moves", "A", offers=["m1", "m2"], policy="prod@1")
    t.block("moves", "A", offers=["m1", "m2"], policy="prod@1").remedy("moves", "m2", "no_answer")
    t.check("moves", "B", policy="prod@2").remedy("moves", "m2").remedy("moves", "stray", "refused")
    t.hook("moves", "turn_end", "acked").lose("logs").hook("moves", "prompt", "acked").lose("span")
    t.span("appa.remedy", 0.1)

    t.check("no-ids", "A")
    t.logs[-1] = {key: value for key, value in t.logs[-1].items() if not key.endswith("Id")}
    return store_of(tmp_path_factory.mktemp("model"), *t.documents(), rounded.log_records())


def test_kinds_of_denial(model):
    assert view(model, "checks", "kinds", "tool, outcome, denial_kind, gaps, error_type, depth, stuck") == [
        ("A", "denied", "blocked", ["includes", "trust_floor"], None, 1, True),
        ("B", "denied", "narrowing", [], None, 2, False),
        ("C", "denied", "spawn", [], None, 3, False),
        ("D", "denied", "unexplained", None, None, 4, False),
        ("E", "allowed", None, ["prior"], None, 5, False),
        ("F", "error", None, None, "undeclared_tool", 6, True),
        ("G", None, None, None, None, 7, False),
    ]


def test_values_that_a_back_end_turned_into_text(model):
    assert view(model, "checks", "text", "denial_kind, gaps, offers, call_id IS NULL, duration_s") == [
        ("blocked", ["attention", "trust_floor"], [], True, 0.001),
        ("narrowing", [], ["o-text"], False, 0.25),
    ]


def test_any_copy_of_a_check_is_enough(model):
    assert view(
        model, "checks", "halves", "tool, denial_kind, offers, duration_s, policy_id, depth, stuck"
    ) == [
        ("A", "blocked", ["h1"], 0.2, "p1", 1, True),
        ("B", "blocked", ["h2"], 0.3, "p1", 2, True),
        ("C", "blocked", None, 0.4, "p1", 3, True),
        ("D", None, ["h4"], 0.1, None, 4, None),
    ]


def test_a_log_without_ids_is_not_a_second_check(model):
    assert model.sql("SELECT count(*) FROM checks WHERE conversation IS NULL").item() == 0
    assert ("decision logs without ids", 1) in rows(model.status(), "name count")


def test_external_time_is_the_union_of_the_calls(model):
    assert view(model, "checks", "waits", "round(external_s, 9)") == [(0.5,), (0.0,)]  # 0.1-0.5 and 0.7-0.8
    assert view(
        model, "external_calls", "waits", "name, outcome, error_type, duration_s, tool, policy_id"
    ) == [
        ("b", "answered", None, 0.1, "A", "p1"),
        ("a", "answered", None, 0.3, "A", "p1"),
        ("c", "no_answer", "timeout", 0.15, "A", "p1"),
        ("d", "answered", None, 0.1, "A", "p1"),
        ("cleaner", None, None, 0.01, None, "p1"),
    ]


def test_episodes_follow_the_trajectory_and_stuck_the_conversation(model):
    assert view(model, "episodes", "family", "trajectory, denials, resolved, duration_s") == [
        ("family:child", 1, False, 0.0),
        ("family", 1, True, 1.0),
        ("family", 2, False, 1.0),
    ]
    assert view(model, "checks", "family", "stuck") == [(False,), (False,), (False,), (True,), (True,)]


def test_each_fault_counts_once(model):
    assert view(model, "failures", "faults", "tool, component, error_type, operation, check_outcome") == [
        ("A", "store", "storage", "append", "error"),
        ("B", "store", "conflict", "append", "allowed"),
        ("B", "store", "conflict", "append", "allowed"),
        ("C", "store", "conflict", "append", "error"),
        ("C", "policy_check", "undeclared_tool", None, "error"),
        ("D", "policy_check", "storage", None, "error"),
    ]


def test_records_take_the_policy_in_force(model):
    assert view(model, "remedies", "moves", "offer_id, outcome, tool, matched, policy_id") == [
        ("m2", "no_answer", "A", True, "prod@1"),
        ("m2", "executed", "A", True, "prod@2"),
        ("stray", "refused", None, False, "prod@2"),
    ]
    assert view(model, "hooks", "moves", "event, policy_id") == [
        ("session_start", "prod@1"),
        ("turn_end", "prod@2"),
        ("prompt", "prod@2"),
    ]


def test_a_repeated_offer_is_taken_up_once(model):
    assert rows(model.remedy_funnel(policy="prod@1"), "denied offered attempted executed allowed") == [
        (2, 2, 1, 1, 0)
    ]


def test_status_counts_what_is_missing(model):
    lost = model.status().filter(section="lost")
    assert rows(lost, "name count")[:4] == [
        ("checks without a log", 3),
        ("checks without a span", 1),
        ("checks only in metrics", None),
        ("checks without an outcome", 1),
    ]
