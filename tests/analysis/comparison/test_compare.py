"""Before and after, from telemetry to the exit code."""

import json

import pytest
from telemetry import Traffic

import appalens
from appalens.errors import UsageError

DAY = 86400  # the traffic starts on 2026-09-21


def story():
    """Policies `old` and `new` have 40 conversations each, on days of their own; `early` has one.

    Under `old`, 30 stay blocked at deploy, and each meets the undeclared tool "ticket" or calls "fax".
    Under `new`, 4 stay blocked, "ticket" is allowed and "fax" is gone.
    """
    traffic = Traffic().check("first", "read", policy="early")
    for policy, day, stuck in (("old", 1, 30), ("new", 2, 4)):
        traffic.policy, traffic.clock = policy, day * DAY
        for n in range(40):
            root, offer = f"{policy}-{n}", f"{day}{n:015}"
            traffic.check(root, "read", seconds=day * (n + 1) / 1000).hook(root, outcome="allowed")
            traffic.narrow(root, "read", offers=[offer])
            traffic.remedy(root, offer, "executed" if policy == "old" or n < 10 else "declined")
            traffic.block(root, "deploy")
            traffic.block(root, "deploy") if n < stuck else traffic.check(root, "deploy")
            if policy == "new":
                traffic.check(
                    root, "ticket", externals=[("judge", "answered" if n % 2 else "no_answer", 0, 0.0001)]
                )
            elif n < 20:
                traffic.check(
                    root, "ticket", error="undeclared_tool", externals=[("judge", "answered", 0, 0.0001)]
                )
            else:
                traffic.check(root, "fax").hook(root, outcome="refused")
    return traffic


def store(folder, *documents):
    (folder / "input.jsonl").write_text("".join(json.dumps(document) + "\n" for document in documents))
    lens = appalens.open(folder / "store.duckdb")
    lens.ingest(folder / "input.jsonl")
    return lens


@pytest.fixture(scope="module")
def lens(tmp_path_factory):
    return store(tmp_path_factory.mktemp("compare"), *story().documents())


def keyed(result):
    return {(row["metric"], row["tool"]) if row["tool"] else row["metric"]: row for row in result.to_dicts()}


def brief(row):
    return row["before"], row["after"], row["verdict"]


@pytest.fixture(scope="module")
def rows(lens):
    return keyed(lens.compare())


def test_overall_rows(rows):
    assert next(iter(rows)) == "stuck_rate"
    expected = {
        "stuck_rate": (30 / 40, 4 / 40, "down"),
        "stuck_rate_depth_adjusted": (30 / 40, 4 / 40, "down"),
        "denial_rate": (110 / 180, 84 / 200, "down"),
        "block_rate": (70 / 180, 44 / 200, "down"),
        "block_rate_mix_adjusted": (70 / 160, 44 / 160, "down"),  # read and deploy, half each
        "narrowing_rate": (40 / 180, 40 / 200, "inconclusive"),
        "error_rate": (20 / 200, 0, "down"),
        "remedy_success_rate": (1, 10 / 40, "down"),
        "remedy_declined_share": (0, 30 / 40, "up"),
        "external_no_answer_rate": (0, 20 / 40, "up"),
        "store_failure_rate": (0, 0, "inconclusive"),
        "hook_refusal_rate": (20 / 60, 0, "down"),
        "p95_s": (0.03005, 0.0601, "up"),
    }
    for metric, figures in expected.items():
        assert brief(rows[metric]) == pytest.approx(figures), metric
    sizes = [
        rows["denial_rate"][f"{side}_{what}"]
        for side in ("before", "after")
        for what in ("conversations", "n")
    ]
    assert sizes == [40, 180, 40, 200]


def test_per_tool_rows(rows):
    assert brief(rows["block_rate", "deploy"]) == (70 / 80, 44 / 80, "down")
    assert brief(rows["block_rate", "ticket"]) == (None, 0, "new")
    assert brief(rows["block_rate", "fax"]) == (0, None, "gone")
    assert brief(rows["error_rate", "ticket"]) == (1, 0, "down")
    assert rows["block_rate", "deploy"]["q_value"] < 0.05 < rows["block_rate", "read"]["q_value"]


def test_margins_decide_what_is_the_same(lens):
    row = keyed(lens.compare(margin=0.1))["store_failure_rate"]
    assert (row["verdict"], row["margin"]) == ("same", 0.1)
    assert row["high"] == pytest.approx(1 - 0.025 ** (1 / 40))


def test_a_tool_filter_narrows_both_sides(lens):
    found = keyed(lens.compare(tool="deploy"))
    assert brief(found["block_rate"]) == (70 / 80, 44 / 80, "down")
    assert brief(found["stuck_rate_depth_adjusted"]) == (30 / 40, 4 / 40, "down")


@pytest.mark.parametrize(
    ("before", "after", "labels", "checks"),
    [
        (None, None, ("old", "new"), (200, 200)),
        ("ea", None, ("early", "new"), (1, 200)),
        (None, "old", ("early", "old"), (1, 200)),
        ("2026-09-22..2026-09-23", "new", ("2026-09-22..2026-09-23", "new"), (200, 200)),
        (None, "2026-09-23..", ("..2026-09-23", "2026-09-23.."), (201, 200)),
        ("..2026-09-22", None, ("..2026-09-22", "2026-09-22.."), (1, 400)),
    ],
)
def test_sides(lens, before, after, labels, checks):
    row = keyed(lens.compare(before, after))["error_rate"]
    assert ((row["before_side"], row["after_side"]), (row["before_n"], row["after_n"])) == (labels, checks)


def test_one_conversation_gives_no_interval(lens):
    found = keyed(lens.compare("early", "new"))
    assert all(row["low"] is None and row["reason"] for row in found.values())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--before new --after new", "overlap"),
        ("--before ..2026-09-24 --after new", "overlap"),
        ("--before new", "nothing comes after new"),
        ("--after early", "nothing comes before early"),
        ("--before absent", "no policy in the store matches"),
        ("--before 2026-09-22..2026-09-22", "END is exclusive"),
        ("--before soon..later", "before cannot be 'soon'"),
        ("--before old --after 2030-01-01..", "no decision matches 2030-01-01.."),
        ("--since 2026-09-23", "under one policy"),
        ("--margin 5", "give a fraction"),
        ("--fail-on speed", "choose from stuck_rate"),
        ("--producer acp --before old", "has no policy ids"),
    ],
)
def test_unusable_calls(cli, words, message):
    done = cli("compare", *words.split())
    assert (done.exit_code, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("--fail-on stuck_rate", 0, "observational"),
        ("--fail-on stuck_rate --fail-on remedy_success_rate", 1, "failed: remedy_success_rate is down"),
        ("--before new --after old --fail-on stuck_rate --format json", 1, "failed: stuck_rate is up"),
        ("--fail-on store_failure_rate", 0, "warning: store_failure_rate is inconclusive"),
        (
            "--before early --fail-on remedy_success_rate",
            2,
            "cannot be computed (needs remedy attempts before)",
        ),
    ],
)
def test_gates(cli, words, code, said):
    done = cli("compare", *words.split())
    assert done.exit_code == code
    assert said in done.stderr


def test_the_terminal_leads_with_what_got_worse_and_better(cli):
    sides, worse, better, tools, rest = (
        [" ".join(line.split()) for line in block.splitlines()]
        for block in cli("compare").stdout.split("\n\n")
    )
    assert sides[0] == "before: old (40 conversations, 200 checks)"
    assert (worse[0], better[0], tools[0]) == ("Got worse", "Got better", "Tools that moved")
    assert any(line.startswith("p95_s 30") and "60.1 ms" in line for line in worse)
    assert any(line.startswith("remedy_success_rate 100") for line in worse)
    assert better[3].startswith("stuck_rate 75.0% 10.0% -65.0 pt")
    assert [line.split()[0] for line in tools[3:]] == ["ticket", "deploy", "fax", "ticket"]
    [folded] = [line for line in rest if line.startswith("Inconclusive: ")]
    assert "narrowing_rate (22.2% to 20.0%)" in folded
    assert "store_failure_rate" in folded


def test_logs_alone_are_split_by_time_and_get_no_interval(tmp_path):
    traffic = Traffic()
    for n in range(100):
        traffic.check(f"c{n}", "read", "denied" if n >= 50 else "allowed", at=n + DAY * (n >= 50))
    lens = store(tmp_path, traffic.log_records())
    found = keyed(lens.compare())
    assert brief(found["denial_rate"]) == (0, 1, "inconclusive")
    assert "conversations are unknown" in found["denial_rate"]["reason"]
    assert found["block_rate"]["after"] is found["stuck_rate"]["after"] is None
    assert all(row["low"] is None for row in found.values())
    with pytest.raises(UsageError, match="no policy in the store"):
        lens.compare("old", "new")


def test_younger_conversations_are_set_level(tmp_path):
    """Nothing changes: checks take depth milliseconds, and the sixth is blocked for good."""
    traffic = Traffic()
    for policy, length in (("old", 8), ("new", 4)):
        for n in range(25):
            for depth in range(1, length + 1):
                more = {"policy": policy, "seconds": depth / 1000}
                root = f"{policy}-{n}"
                traffic.block(root, "send", **more) if depth == 6 else traffic.check(root, "read", **more)
    found = keyed(store(tmp_path, traffic.traces()).compare())
    assert brief(found["stuck_rate"]) == (1, 0, "inconclusive")
    assert brief(found["p95_s"]) == (0.008, 0.004, "inconclusive")
    assert brief(found["stuck_rate_depth_adjusted"]) == (0, 0, "inconclusive")
    assert brief(found["p95_depth_adjusted_s"]) == (0.004, 0.004, "same")


def test_a_change_that_only_shorter_conversations_explain_is_inconclusive(tmp_path):
    """Every conversation that gets to a second check is blocked there, but fewer get that far after."""
    traffic = Traffic()
    for policy, long in (("old", 60), ("new", 20)):
        for n in range(80):
            traffic.check(f"{policy}-{n}", "read", policy=policy)
            if n < long:
                traffic.block(f"{policy}-{n}", "send", policy=policy)
    found = keyed(store(tmp_path, traffic.traces()).compare())
    assert brief(found["stuck_rate"]) == (0.75, 0.25, "inconclusive")
    assert brief(found["stuck_rate_depth_adjusted"]) == (0.75, 0.25, "inconclusive")
    assert "does not hold like for like" in found["stuck_rate_depth_adjusted"]["reason"]


def test_the_reference_sample(sample_lens, samples):
    expected = json.loads((samples / "appa" / "expected.json").read_text())
    found = keyed(sample_lens.compare())
    for side in ("before", "after"):
        true = expected[side]
        assert found["stuck_rate"][f"{side}_side"] == expected["policy_ids"][side]
        figures = {metric: true[metric] for metric in ("denial_rate", "block_rate", "p95_s")} | {
            "stuck_rate": true["stuck_conversations"] / true["conversations"],
            "error_rate": true["errors"] / true["checks"],
            "remedy_success_rate": true["remedies"]["executed"] / sum(true["remedies"].values()),
        }
        assert {metric: found[metric][side] for metric in figures} == pytest.approx(figures, rel=1e-9)
    assert (found["stuck_rate"]["verdict"], found["block_rate"]["verdict"]) == ("down", "inconclusive")
