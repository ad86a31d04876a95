"""A maintainer's routine over three simulated weeks, through the command line."""

import json
import shlex
from pathlib import Path

import pytest
from conversations import TRUSTED, UNTRUSTED, Story, rules, save

WEEK, CONVERSATIONS = 7 * 86400, 336  # one every half hour
STARTS = {1: "2026-09-21T14:13:20", 2: "2026-09-28T14:13:20", 3: "2026-10-05T14:13:20"}
OUTAGE = range(200, 212)  # the conversations of week 2 that meet it: from 2026-10-02 18:13 to 23:43

RULES = {"web": UNTRUSTED, "mail": UNTRUSTED, "read": "", "sql": "", "pay": TRUSTED, "book": TRUSTED}
OLD, NEW = rules(**RULES, post=TRUSTED), rules(**RULES, post="")
EDIT, PAY, BOOK = "edit:mcp/t/post", "stuck_conversations:mcp/t/pay", "stuck_conversations:mcp/t/book"
FX, COHORT = "undeclared_tool:mcp/t/fx", "cohort:version=0.32.0:stuck"


def calls(week, n, policy):
    """The new policy lets agents post after the web. In week 3 they also post after mail, pay is blocked
    three times as often, and fx is called no more."""
    if n % 7 == 0:
        return "+web post" if policy == "new" else "+web !post:trust_floor"
    if n % 7 == 1 or (week == 3 and n % 7 in (2, 3)):
        return "+web !pay:trust_floor"
    if n % 14 == 4:
        return "+web !book:trust_floor"
    if n % 14 == 11 and week < 3:
        return "?fx"
    if n % 14 == 5 and week == 3:
        return "+mail post"
    return "read"


def version(week, n):
    """Week 3 tries a new runtime in three conversations of seven, which have all the further blocks."""
    return "0.32.0" if week == 3 and n % 7 in (2, 3, 6) else "0.31.1"


def export(week):
    stories = {
        name: Story(resource={"service.name": "appa-runtime", "service.version": name}, first_id=first_id)
        for name, first_id in (("0.31.1", week * 10**6), ("0.32.0", week * 10**6 + 10**5))
    }
    for n in range(CONVERSATIONS):
        story = stories[version(week, n)]
        root, policy = f"w{week}c{n}", "old" if week == 1 and n < 100 else "new"
        story.clock = (week - 1) * WEEK + n * 1800
        if week == 2 and n in OUTAGE:
            silent = [("judge", "no_answer", 0, 0.0005)]
            story.check(root, "mcp/t/sql", error="annotation_refused", externals=silent, policy=policy)
        else:
            story.check(root, "mcp/t/sql", externals=[("judge", "answered", 0, 0.0005)], policy=policy)
        story.tell(root, calls(week, n, policy), policy=policy)
    documents = [each for story in stories.values() if story.spans for each in story.documents()]
    save(Path("telemetry"), "".join(json.dumps(each) + "\n" for each in documents), f"{week}.jsonl")


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(words):
        done = cli(*shlex.split(words), "--format", "json")
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    return run


def review(run, week):
    export(week)
    previous = f"--previous {week - 1}.json" if week > 1 else ""
    texts = "--policy-file old.toml --policy-file new.toml"
    run(f"review telemetry --since {STARTS[week]} {texts} {previous} -o {week}.json")
    return json.loads(Path(f"{week}.json").read_bytes())


def by_id(findings):
    return {each["id"]: each for each in findings}


def test_three_weeks(run):
    save(Path(), OLD, "old.toml")
    save(Path(), NEW, "new.toml")
    save(Path(), "# Reviewed on Mondays.\n", "appalens.toml")

    first = review(run, 1)
    assert [each["id"] for each in first["findings"]] == [EDIT, PAY, BOOK, FX]
    run(f"decide {EDIT} --as intended --reason 'The web is public anyway.' --review 1.json")
    run(f"decide {PAY} --as later --reason 'After the audit.' --until 2999-01-01")
    run(f"decide {BOOK} --as intended --reason 'Nothing is booked from the web.'")
    run(f"decide {FX} --as fix --reason 'Rates are harmless.'")
    assert Path("appalens.toml").read_text().startswith("# Reviewed on Mondays.\n")
    assert {row["tool"] for row in run("policy propose new.toml --policy new")} == {"mcp/t/fx"}

    second = review(run, 2)
    assert set(by_id(second["decided"])) == {EDIT, PAY, BOOK}
    assert [(each["trend"], each["conversations"]) for each in second["findings"]] == [
        ("new", len(OUTAGE)),
        ("same", CONVERSATIONS // 14),
    ]
    [outage] = run(f"review --since {STARTS[2]} --finding {second['findings'][0]['id']}")
    assert "judge" in outage["title"]
    assert outage["kind"] == "incident"
    assert "2026-10-02T17:43" < outage["first_seen"] < "2026-10-02T18:14"  # after the last answered call
    [incident] = run(f"incidents --since {STARTS[2]}")
    assert (incident["subject"], incident["conversations"]) == ("judge", len(OUTAGE))
    [by_symptom] = run(f"review --since {STARTS[2]} --finding external:judge")
    assert by_symptom["id"] == outage["id"]

    third = review(run, 3)
    top = by_id(third["findings"])
    # One more tool follows the intended edit's read in this week, which does not bring the edit back.
    assert (list(top), set(by_id(third["decided"]))) == ([PAY, COHORT], {EDIT, BOOK})
    assert (top[COHORT]["trend"], top[COHORT]["conversations"]) == ("new", CONVERSATIONS * 2 // 7)
    compared = run(f"compare --since {STARTS[3]} --before version=0.31.1 --after version=0.32.0")
    [stuck] = [row for row in compared if row["metric"] == "stuck_rate" and row["tool"] is None]
    assert (stuck["before"], stuck["after"]) == (72 / 192, pytest.approx(96 / 144))
    assert stuck["verdict"] == "inconclusive"  # pay is blocked under both, and the new version calls it more
    assert (top[PAY]["trend"], top[PAY]["conversations"]) == ("worse", CONVERSATIONS * 3 // 7)
    assert set(by_id(third["gone"])) == {FX, second["findings"][0]["id"]}
    assert [each["finding"] for each in third["unmatched_decisions"]] == [FX]
    assert third["summary"].startswith("Findings since the last review:")
    proposed = run(f"policy propose new.toml --policy new --since {STARTS[3]}")
    assert {row["tool"] for row in proposed} == {"mcp/t/pay"}
    # Our weeks begin on Monday at 14:13, so the last 28 conversations of each fall into the next.
    assert [row["conversations"] for row in run("denials --by week")] == [308, 336, 336, 28]

    run(f"forget --before {STARTS[2]} --yes")
    run("ingest telemetry")
    assert [row["conversations"] for row in run("denials --by week")] == [308, 336, 28]
