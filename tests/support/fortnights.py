"""Simulated fortnights with known truth, run through the queries and the search of `incidents`.

About 840 conversations begin, ten times as often by day as by night. Their lengths and pauses are
log-normal, each has a risk and a speed of its own, checks slow down with depth, and one conversation in
fifty fails throughout. Of ten tools, two ask an annotator each and one an approver. An outage lasts four
hours, at any time of day, in which 10 conversations begin that call the tool concerned.

`python tests/support/fortnights.py [RUNS]` prints the figures in docs/method.md.
"""

import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from appalens.analysis.cohorts import search_cohorts
from appalens.analysis.incidents import find_incidents
from appalens.analysis.scope import Scope
from appalens.store.file import Store

HOUR, DAY = 3600, 86400
OPENING = datetime(2026, 9, 7)
TOOLS = np.array(["read", "list", "search", "query", "write", "mail", "post", "pay", "fetch", "deploy"])
MIX = np.array([0.3, 0.15, 0.12, 0.12, 0.1, 0.06, 0.05, 0.04, 0.04, 0.02])
BLOCKS = np.array([0, 0, 0.005, 0.01, 0.05, 0.1, 0.1, 0.5, 0.02, 0.2])
SEARCH, QUERY, WRITE, PAY = 2, 3, 4, 7
ANNOTATORS = {SEARCH: "web-review", QUERY: "sql-review"}

# Each kind of outage, with the tool that it strikes.
OUTAGES = {"unanswered": QUERY, "slow": QUERY, "errors": WRITE, "blocks": WRITE, "remedies": PAY}
# When trouble recurs. The clocks change on the 17th day.
PATTERNS = {
    "two hours a day, across a clock change": lambda at: (
        (at + HOUR * (at > 17 * DAY)) % DAY // (2 * HOUR) == 2
    ),
    "weekends, 10 hours east of UTC": lambda at: (at + 10 * HOUR) // DAY % 7 >= 5,
    "working days": lambda at: at // DAY % 7 < 5,
    "Tuesday and Friday mornings": lambda at: np.isin(at // DAY % 7, (1, 4)) & (at % DAY < 5 * HOUR),
}
COHORTS = {"version": 2, "resource.team": 10, "resource.host": 30}


def fortnight(rng, kind=None, start=0.0, *, days=14, pattern=None):
    """The views `checks`, `external_calls` and `remedies`. The outage is `start` seconds in. `pattern` is
    a kind of outage, and a function that says at which seconds four in five calls of its tool meet that."""
    calls = _calls(rng, OUTAGES.get(kind), start, days)
    conversation, tool, seconds = (calls[name].to_numpy() for name in ("conversation", "tool", "at"))
    count, conversations = len(tool), conversation.max() + 1
    struck = (tool == OUTAGES.get(kind)) & (seconds >= start) & (seconds < start + 4 * HOUR)
    recurring_kind, is_due = pattern or (None, np.zeros_like)
    recurs = (tool == OUTAGES.get(recurring_kind)) & (is_due(seconds) > 0) & (rng.random(count) < 0.8)

    def is_hit_by(outage):
        return (struck & (kind == outage)) | (recurs & (recurring_kind == outage))

    def happens(chance, outage):
        risk = np.where(rng.random(conversations) < 0.02, 1000, rng.gamma(2, 0.5, conversations))
        return (rng.random(count) < chance * risk[conversation]) | is_hit_by(outage)

    annotated = np.isin(tool, list(ANNOTATORS))
    unanswered = annotated & happens(0.01, "unanswered")
    error = unanswered | happens(0.002, "errors")
    blocked = ~error & happens(BLOCKS[tool], "blocks") | is_hit_by("remedies")
    waited = annotated * np.where(unanswered, 5, rng.lognormal(-2.3, 0.6, count))
    waited *= np.where(is_hit_by("slow"), 10, 1)
    speed = rng.lognormal(0, 0.3, conversations)[conversation] * (1 + calls["depth"].to_numpy() / 20) ** 1.3
    rows = pl.DataFrame({
        "time": np.datetime64(OPENING, "us") + (seconds * 1e6).astype("timedelta64[us]"),
        "conversation": conversation, "tool": TOOLS[tool],
    })  # fmt: skip
    rows = rows.with_columns(pl.col("conversation").cast(pl.String), resource_id=1, policy_id=pl.lit("p"))
    checks = rows.with_columns(
        outcome=np.select([error, blocked], ["error", "denied"], "allowed"),
        denial_kind=pl.when(pl.Series(blocked)).then(pl.lit("blocked")),
        duration_s=waited + 2e-3 * speed * rng.lognormal(0, 0.7, count),
        has_span=True,
    )
    externals = rows.with_columns(
        name=np.where(tool == QUERY, ANNOTATORS[QUERY], ANNOTATORS[SEARCH]),
        role=pl.lit("annotator"),
        outcome=np.where(unanswered, "no_answer", "answered"),
        duration_s=waited,
    )
    remedies = rows.with_columns(
        outcome=np.where(happens(0.08, "remedies"), "no_answer", "executed"),
        duration_s=1.0,
        answer=pl.lit(None, pl.String),
        time_ns=pl.col("time").dt.epoch("ns").cast(pl.UInt64),
    )
    return {
        "checks": checks,
        "external_calls": externals.filter(annotated),
        "_remedies": remedies.filter(blocked & (tool == PAY)),
    }


def _calls(rng, struck_tool, start, days):
    """`conversation tool at depth`. Only the outage's 10 conversations call its tool while it lasts."""
    begins = rng.uniform(0, days * DAY, 1530 * days // 14)
    begins = begins[rng.random(len(begins)) < np.where(begins % DAY < 12 * HOUR, 1, 0.1)]
    usual = len(begins)
    if struck_tool is not None:
        begins = np.append(begins, rng.uniform(start, start + 4 * HOUR - 60, 10))
    conversation = np.repeat(
        np.arange(len(begins)), np.ceil(rng.lognormal(2.7, 0.8, len(begins))).astype(int)
    )
    calls = pl.DataFrame({
        "conversation": conversation, "begin": begins[conversation],
        "tool": rng.choice(len(TOOLS), len(conversation), p=MIX),
        "pause": rng.lognormal(2.5, 1.3, len(conversation)),
    })  # fmt: skip
    pause = pl.col("pause")
    calls = calls.with_columns(
        at=pl.col("begin") + (pause.cum_sum() - pause).over("conversation"),
        depth=pause.cum_count().over("conversation"),
    )
    if struck_tool is None:
        return calls
    is_touched, is_during = pl.col("conversation") >= usual, pl.col("at").is_between(start, start + 4 * HOUR)
    calls = calls.filter(is_touched | ~is_during | (pl.col("tool") != struck_tool))
    return calls.with_columns(
        tool=pl.when(is_touched & (pl.col("depth") == 1)).then(struck_tool).otherwise("tool")
    )


@contextmanager
def empty_store():
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "empty.duckdb"))
        with store.write() as db:
            yield db


def incidents_in(db, views):
    with db.using(**views):
        return find_incidents(db, Scope())


def false_alarms(db, runs):
    """The share of quiet fortnights with any incident."""
    rng = np.random.default_rng(0)
    return np.mean([bool(incidents_in(db, fortnight(rng))) for _ in range(runs)])


def outages(db, kind, runs):
    """The shares of runs in which the outage is found, is one incident, and has both ends within an hour."""
    rng, tally = np.random.default_rng(1 + list(OUTAGES).index(kind)), Counter()
    for _ in range(runs):
        seconds = rng.uniform(DAY, 13 * DAY)
        start = OPENING + timedelta(seconds=seconds)
        end = start + timedelta(hours=4)
        leads = [each.lead for each in incidents_in(db, fortnight(rng, kind, seconds))]
        near = [lead for lead in leads if lead.start < end and lead.end > start]
        errors = [max(abs(lead.start - start), abs(lead.end - end)) for lead in near]
        tally.update(
            found=bool(near), one=len(near) == 1, dated=len(near) == 1 and errors[0] <= timedelta(hours=1)
        )
    return {name: count / runs for name, count in tally.items()}


def patterns(db, name, runs):
    """Four weeks with a pattern of any kind: the shares of runs in which it is one pattern, in which there
    is a false incident, and in which an outage of the same kind at another time is still found."""
    rng, tally = np.random.default_rng(20 + list(PATTERNS).index(name)), Counter()
    for run in range(runs):
        kind, is_due = list(OUTAGES)[run % len(OUTAGES)], PATTERNS[name]
        seconds = next(
            at for at in rng.uniform(DAY, 27 * DAY, 999) if not is_due(at + np.arange(-2, 7) * HOUR).any()
        )
        start = OPENING + timedelta(seconds=seconds)
        leads = [
            each.lead
            for each in incidents_in(db, fortnight(rng, kind, seconds, days=28, pattern=(kind, is_due)))
        ]
        is_outage = [
            each.start < start + timedelta(hours=4) and each.end > start for each in leads if not each.recurs
        ]
        tally.update(
            one=sum(each.recurs for each in leads) == 1, false=not all(is_outage), outage=any(is_outage)
        )
    return {name: count / runs for name, count in tally.items()}


def cohorts(db, runs, stuck_rates):
    """The shares of runs that name the second version, and that name any other cohort. 900 conversations
    each have one of 2 versions, which set the stuck rate, one of 10 teams and one of 30 hosts."""
    rng, tally, numbers = np.random.default_rng(10), Counter(), np.arange(900)
    for _ in range(runs):
        drawn = {name: rng.integers(count, size=900) for name, count in COHORTS.items()}
        values = pl.DataFrame({"resource_id": numbers + 1, **drawn})
        checks = pl.DataFrame({
            "resource_id": numbers + 1, "conversation": numbers.astype(str), "tool": "read", "policy_id": "p",
            "time": OPENING, "stuck": rng.random(900) < np.array(stuck_rates)[drawn["version"]],
            "outcome": np.where(rng.random(900) < 0.1, "error", "allowed"),
            "duration_s": rng.lognormal(-3, 1, 900),
        })  # fmt: skip
        values = values.unpivot(index="resource_id", variable_name="name").cast({"value": pl.String})
        with db.using(checks=checks, _cohort_values=values):
            names = {each.name for each in search_cohorts(db, Scope()).worse}
        tally.update(version="version=1" in names, other=bool(names - {"version=1"}))
    return {name: count / runs for name, count in tally.items()}


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    with empty_store() as database:
        for outage in OUTAGES:
            shares = outages(database, outage, count)
            print(outage, *(f"{name} {share:.1%}" for name, share in shares.items()), flush=True)
        print(f"quiet fortnights with an incident: {false_alarms(database, count):.1%}")
        for pattern in PATTERNS:
            print(pattern, patterns(database, pattern, count), flush=True)
        for rates in ((0.06, 0.06), (0.06, 0.12), (0.06, 0.25)):
            print("cohorts with the stuck rates", rates, cohorts(database, count, rates))
