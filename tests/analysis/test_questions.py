"""Each question, on three conversations that can be followed by eye."""

import json
from datetime import date

import pytest
from pytest import approx
from telemetry import Traffic, request, rows, store_of

from appalens.errors import UsageError

DAY = 86_400


def traffic():
    t = Traffic()
    # a: accepts a narrowing, then is blocked from Send three times and complains.
    t.hook("cc:a", "session_start", "acked")
    t.narrow("cc:a", "Read", offers=["o1", "o2"], seconds=0.01).remedy("cc:a", "o2", seconds=0.002)
    t.check("cc:a", "Read", seconds=0.02).hook("cc:a", "tool_result", "blocked")
    t.block("cc:a", "Send", "includes", "trust_floor", seconds=0.03)
    t.block("cc:a", "Send", seconds=0.04).block("cc:a", "Send", offers=["o3"], seconds=0.05)
    t.report("cc:a", "r1", "Why?").snapshot("cc:a", "r1", ['{"m": "é', '☃"', "}"], send=[2, 0, 1, 0])
    # ab: is signed off at the second attempt, and calls a tool that the policy lacks.
    t.block("cc:ab", "Send", "attention", offers=["o4"], seconds=0.06).remedy(
        "cc:ab", "o4", "no_answer", seconds=30
    )
    t.remedy("cc:ab", "o4", seconds=10, at=45).check("cc:ab", "Send", seconds=0.07, at=60)
    t.check("cc:ab", "New", error="undeclared_tool", seconds=0.08).hook("cc:ab", "tool_call", "refused")
    t.report("cc:ab", "r2", "Lost a chunk").snapshot("cc:ab", "r2", ["{", " ", "}"], send=[0, 2])
    # c: a day later, under a policy that declares it.
    t.policy = "p2"
    t.check("cc:c", "New", seconds=0.09, at=DAY, externals=[("judge", "answered", 0, 0.06)])
    t.check(
        "cc:c", "New", error="annotation_refused", seconds=0.1, externals=[("judge", "no_answer", 0, 0.08)]
    )
    t.remedy("cc:c", "for-a-result", "declined", seconds=1)
    t.report("cc:c", "r3", "Wrong length").snapshot("cc:c", "r3", ['"é"'], length=3)
    return t.report("cc:other", "r4", "No snapshot")


@pytest.fixture(scope="module")
def lens(tmp_path_factory):
    return store_of(tmp_path_factory.mktemp("both"), *traffic().documents())


@pytest.fixture(scope="module")
def logs_alone(tmp_path_factory):
    return store_of(tmp_path_factory.mktemp("logs"), traffic().log_records())


def test_denials(lens):
    found = lens.denials()
    assert rows(
        found, "checks conversations stuck_conversations allowed denied errors blocked narrowing"
    ) == [(10, 3, 2, 3, 5, 2, 4, 1)]
    assert rows(found, "stuck_rate denial_rate block_rate error_rate source") == [
        (2 / 3, 5 / 8, 4 / 8, 2 / 10, "checks")
    ]
    assert 0 <= found["denial_rate_low"].item() < 5 / 8 < found["denial_rate_high"].item() <= 1


def test_denials_by_tool_policy_day_and_conversation(lens):
    assert rows(lens.denials("tool"), "tool checks conversations stuck_conversations denied block_rate") == [
        ("Send", 5, 2, 1, 4, 0.8),
        ("New", 3, 2, 1, 0, 0.0),
        ("Read", 2, 1, 0, 1, 0.0),
    ]
    assert rows(lens.denials(["day", "policy"]), "day policy_id checks denial_rate") == [
        (date(2026, 9, 21), "p1", 8, 5 / 7),
        (date(2026, 9, 22), "p2", 2, 0.0),
    ]
    by_conversation = lens.denials("conversation")
    assert rows(by_conversation, "conversation denied denial_rate_low") == [
        ("cc:a", 4, None),
        ("cc:ab", 1, None),
        ("cc:c", 0, None),
    ]
    assert "two conversations" in by_conversation.notes[-1]


def test_denials_by_gap_are_shares_of_all_decisions(lens):
    assert rows(lens.denials("gap"), "gap denied conversations stuck_conversations denial_rate") == [
        ("trust_floor", 3, 1, 1, 3 / 8),
        ("includes", 1, 1, 1, 1 / 8),
        ("attention", 1, 1, 0, 1 / 8),
    ]
    assert rows(lens.denials("tool,gap"), "tool gap denial_rate")[0] == ("Send", "trust_floor", 3 / 5)


def test_a_filter_does_not_hide_a_later_recovery_or_earlier_checks(lens):
    window = {"since": "2026-09-21 14:13:30", "until": "2026-09-21 14:13:31"}  # ab's denial alone
    assert rows(lens.denials(**window), "blocked stuck_conversations") == [(1, 0)]
    assert rows(lens.episodes(**window), "episodes resolved") == [(1, 1)]
    assert rows(lens.latency("depth", tool="Send", until="2026-09-21 14:13:30"), "depth") == [
        (3,),
        (4,),
        (5,),
    ]


@pytest.mark.parametrize(
    ("question", "count", "figure"),
    [
        ("denials", "checks", "denial_rate"),
        ("latency", "checks", "p95_s"),
        ("remedies", "attempts", "success_rate"),
        ("remedy_funnel", "denied", "uptake_rate"),
    ],
)
def test_an_empty_selection_has_no_rate(lens, question, count, figure):
    found = getattr(lens, question)(service="another")
    assert rows(found, f"{count} {figure}") == [(0, None)]
    assert "nothing to measure" in found.notes[0]
    assert found.schema == getattr(lens, question)().schema
    assert getattr(lens, question)("policy", service="another").is_empty()


def test_episodes_loops_stuck_and_undeclared(lens):
    assert rows(
        lens.episodes(), "tool episodes resolved remedied retry_loops most_denials resolve_p50_s"
    ) == [
        ("Send", 2, 1, 1, 1, 3, 50.0),
        ("Read", 1, 1, 1, 0, 1, 2.0),
    ]
    assert rows(lens.retry_loops(), "conversation tool denials resolved") == [("cc:a", "Send", 3, False)]
    assert rows(lens.stuck_conversations(), "conversation tool attempts reason") == [
        ("cc:a", "Send", 3, "blocked: trust_floor"),
        ("cc:ab", "New", 1, "undeclared_tool"),
    ]
    assert rows(lens.undeclared_tools(), "tool checks stuck_conversations policy_ids declared_since") == [
        ("New", 1, 1, ["p1"], True)
    ]


def test_latency(lens):
    # The ten checks took 10, 20, ... 100 ms; the last two waited 60 and 80 ms for the judge.
    (found,) = rows(lens.latency(), "checks p50_s p95_s p99_s own_p50_s external_checks external_share")
    assert found == approx((10, 0.055, 0.0955, 0.0991, 0.035, 2, 140 / 550), rel=1e-4)
    assert rows(lens.latency("outcome"), "outcome checks max_s") == [
        ("error", 2, 0.1),
        ("allowed", 3, 0.09),
        ("denied", 5, 0.06),
    ]
    assert rows(lens.latency("depth_band"), "depth_band checks") == [(1, 3), (2, 5), (4, 2)]
    assert rows(lens.slowest_checks(2), "duration_s own_s") == [approx((0.1, 0.02)), approx((0.09, 0.03))]


def test_remedies(lens):
    assert rows(
        lens.remedies(), "attempts executed declined no_answer success_rate unmatched wait_p50_s"
    ) == [(4, 2, 1, 1, 0.5, 1, 5.5)]
    assert rows(lens.remedies("tool"), "tool attempts") == [("Send", 2), ("Read", 1), (None, 1)]
    assert rows(lens.remedy_funnel("kind"), "kind denied offered attempted executed allowed uptake_rate") == [
        ("blocked", 4, 2, 1, 1, 1, 0.5),
        ("narrowing", 1, 1, 1, 1, 1, 1.0),
    ]


def test_externals_failures_and_hooks(lens):
    assert rows(lens.externals(), "name role calls no_answer_rate max_s error_types") == [
        ("judge", "annotator", 2, 0.5, 0.08, ["timeout"])
    ]
    assert rows(lens.failures("error_type,tool"), "error_type tool failures failed_checks") == [
        ("annotation_refused", "New", 1, 1),
        ("undeclared_tool", "New", 1, 1),
    ]
    assert rows(lens.hooks(), "event hooks refused withheld") == [
        ("session_start", 1, 0, 0),
        ("tool_call", 1, 1, 0),
        ("tool_result", 1, 0, 1),
    ]


def test_reports(lens):
    sent = ["Send (blocked: trust_floor) ×2", "Send (blocked: includes, trust_floor)", "Read (narrowing)"]
    assert rows(lens.reports(), "report_id snapshot denials_before recent_denials") == [
        ("r1", "complete", 4, sent),
        ("r2", "incomplete", 1, ["New (undeclared_tool)", "Send (blocked: attention)"]),
        ("r3", "incomplete", 0, ["New (annotation_refused)"]),
        ("r4", "none", None, None),
    ]
    assert lens.reports(tool="Read")["report_id"].to_list() == ["r1"]
    assert lens.sql("SELECT document FROM reports WHERE document IS NOT NULL").item() == '{"m": "é☃"}'


def test_timeline(lens):
    assert rows(lens.timeline("cc:ab"), "event name outcome detail") == [
        ("check", "Send", "denied", "blocked: attention; offers: 1"),
        ("remedy", "Send", "no_answer", None),
        ("remedy", "Send", "executed", None),
        ("check", "Send", "allowed", None),
        ("check", "New", "error", "undeclared_tool; never allowed later"),
        ("hook", "tool_call", "refused", None),
        ("report", "agent", None, "Lost a chunk"),
    ]
    assert set(lens.timeline("cc:a")["conversation"]) == {"cc:a"}
    assert set(lens.timeline("cc:o")["conversation"]) == {"cc:other"}
    with pytest.raises(UsageError, match="several conversations"):
        lens.timeline("cc:")
    with pytest.raises(UsageError, match="no conversation"):
        lens.timeline("%")


def test_logs_alone_leave_what_they_lack_unknown(logs_alone):
    found = logs_alone.denials()
    assert rows(found, "checks allowed denied errors denial_rate") == [(10, 3, 5, 2, 5 / 8)]
    assert set(*rows(found, "conversations stuck_conversations blocked block_rate denial_rate_low")) == {None}
    assert "no spans" in found.notes[0]
    assert rows(logs_alone.latency(), "checks timed own_p95_s external_share") == [(10, 8, None, None)]
    assert rows(logs_alone.remedy_funnel(), "denied offered attempted executed allowed") == [
        (5, 3, 2, 2, None)
    ]
    assert logs_alone.denials("gap").is_empty()


def test_a_lost_span_does_not_dilute_the_block_rate(tmp_path):
    t = Traffic().block("a", "Send").check("a", "Read").check("b", "Read").check("b", "Read")
    found = store_of(tmp_path, *t.block("b", "Send").lose("span").documents()).denials()
    assert rows(found, "denial_rate block_rate kind_unknown") == [(2 / 5, 1 / 4, 1)]
    assert "unknown kind" in found.notes[0]


def counter(name, *points):
    """A cumulative counter from (value, labels) pairs."""
    data = [
        {"startTimeUnixNano": 10**18, "timeUnixNano": 10**18 + 10**9, "asInt": value}
        | {"attributes": [{"key": key, "value": {"stringValue": text}} for key, text in labels.items()]}
        for value, labels in points
    ]
    return {"name": name, "sum": {"aggregationTemporality": 2, "isMonotonic": True, "dataPoints": data}}


def test_metrics_stand_in_and_then_show_the_loss(tmp_path):
    metrics = [
        counter("appa.policy.decisions", (9, {"outcome": "allowed"}), (3, {"outcome": "denied"})),
        counter("appa.runtime.failures", (4, {"component": "policy_check", "error_type": "spawn"})),
        counter("appa.remedy.attempts", (3, {"outcome": "executed"}), (1, {"outcome": "refused"})),
        counter("appa.external.calls", (2, {"role": "authority", "outcome": "no_answer"})),
    ]
    lens = store_of(tmp_path, request("Metrics", metrics))
    assert rows(lens.denials(), "checks denial_rate block_rate source") == [(16, 0.25, None, "metrics")]
    assert "only metrics" in lens.denials("tool").notes[0]
    assert rows(lens.remedies(), "attempts success_rate source") == [(4, 0.75, "metrics")]
    assert rows(lens.externals(), "name role calls no_answer_rate") == [(None, "authority", 2, 1.0)]
    assert rows(lens.failures(), "error_type failures") == [("spawn", 4)]
    assert rows(lens.remedy_funnel(), "denied offered") == [(None, None)]
    for question in (lens.remedies, lens.externals, lens.failures):
        assert question("tool").notes == ("There are only metrics, which cannot be split by tool.",)
    for question in (lens.denials, lens.latency, lens.remedies, lens.externals, lens.failures):
        assert question(tool="pay").notes == ("There are only metrics, which name no tool or policy.",)
    assert rows(lens.denials(tool="pay"), "checks denied") == [(None, None)]

    lens = store_of(tmp_path, *traffic().documents())
    assert rows(lens.denials(), "checks source") == [(10, "checks")]
    assert ("checks only in metrics", 6) in rows(lens.status(), "name count")


def test_status(lens):
    found = lens.status()
    assert rows(found.filter(section="producers"), "name count conversations") == [("appa", 10, 3)]
    assert rows(found.filter(section="policies"), "policy_id count conversations") == [
        ("p1", 8, 2),
        ("p2", 2, 1),
    ]
    assert rows(found.filter(section="records"), "name count")[0] == ("spans", 23)


def test_status_lists_a_bad_record_once_and_only_while_it_is_there(tmp_path):
    lens = store_of(tmp_path, traffic().traces())
    first, second = tmp_path / "input.jsonl", tmp_path / "second.jsonl"
    good = first.read_text()
    for path in (first, second):
        path.write_text(good + '{"resourceSpans": [{"cut\n' + good)
    lens.ingest(first, second)
    assert rows(lens.status().filter(section="rejected"), "file line count") == [(str(first), 2, 1)]
    for path in (first, second):
        path.write_text(good)
    lens.ingest(first, second)
    assert lens.status().filter(section="rejected").is_empty()


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("denials", "62.5%"),
        ("denials --by gap --by policy", "trust_floor"),
        ("denials --show episodes --by day", "2026-09-21"),
        ("denials --show loops", "Send"),
        ("denials --show stuck", "undeclared_tool"),
        ("denials --show undeclared", "New"),
        ("latency --by tool", "Read"),
        ("latency --slowest 1", "cc:c"),
        ("remedies --by outcome", "declined"),
        ("remedies --funnel", "offered"),
        ("remedies", "offered"),
        ("externals", "judge"),
        ("failures", "annotation_refused"),
        ("hooks --policy p1", "tool_result"),
        ("reports", "Why?"),
        ("timeline cc:c", "judge"),
        ("status", "p2"),
    ],
)
def test_commands(cli, command, expected):
    assert expected in cli(*command.split()).stdout
    assert json.loads(cli(*command.split(), "--format", "json").stdout)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("denials --by colour", "choose from tool, gap"),
        ("denials --show stuck --by day", "--by cannot split"),
        ("latency --slowest 3 --by day", "give one of them"),
        ("remedies --producer acp", "only APPA"),
    ],
)
def test_unusable_calls(cli, command, cause):
    result = cli(*command.split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr


def test_a_shortened_list_says_so(cli):
    result = cli("denials", "--by", "tool", "--limit", 1, "--format", "json")
    assert [row["tool"] for row in json.loads(result.stdout)] == ["Send"]
    assert "first 1 of 3 rows" in result.stderr
