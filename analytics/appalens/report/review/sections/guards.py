"""The verdict on each guard or, where there is none yet, a few to start from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import polars as pl

from appalens.policy.config import FILE_NAME
from appalens.policy.guards import results
from appalens.policy.guards.suggesting import suggest
from appalens.policy.guards.verify import Verdict
from appalens.report.review.guarding import checks_of
from appalens.report.review.model import Exhibit, Section
from appalens.report.review.policies import Policies, Text


def sections(policies: Policies) -> Iterator[Section]:
    text = policies.guarded
    running = (
        {ran.words: ran.text for ran in policies.ran if ran.text and ran.still_runs}
        if policies.guards
        else {}
    )
    if running:
        yield _verdicts(policies, running)
    elif text is None:
        if policies.guards and "appa" in policies.facts.producers:
            yield Section("guards", "Guards", "They were not checked, as that takes the policy's text.")
        elif policies.guards and policies.unchecked_scope:
            yield _without_a_policy(policies)
    elif suggestions := suggest(text.policy):
        lead = (
            f"No guard says yet what must never happen. These come from the rules of "
            f"{text.policy.root}; each list is a start, to be completed. Paste those that you mean into "
            f"{FILE_NAME} and run `appalens policy verify`: "
            "one that is broken shows a way that is open today."
        )
        yield Section(
            "guards", "Suggested guards", lead, snippet="\n".join(each.as_toml() for each in suggestions)
        )


def _verdicts(policies: Policies, running: Mapping[str, Text]) -> Section:
    """Under each policy that still runs."""
    leads, exhibits = [], []
    for number, (words, text) in enumerate(running.items(), 1):
        judgements = policies.verified_under(text).judgements
        holding = sum(each.verdict is Verdict.HOLDS for each in judgements)
        leads.append(
            f"Guards that {text.policy.root} is proved to keep, over all sequences of calls: "
            f"{holding} of {len(policies.guards)}."
        )
        id = "guard_verdicts" if number == 1 else f"guard_verdicts_{number}"
        title = "Verdicts" if len(running) == 1 else f"Verdicts under {words}"
        rows, columns = results.table(judgements, None), "guard verdict steps reason"
        exhibits.append(Exhibit.of(id, title, rows, columns, policies.verify_command(text)))
    return Section("guards", "Guards", " ".join(leads), exhibits)


def _without_a_policy(policies: Policies) -> Section:
    rows, warnings = [], list[str]()
    for check in checks_of(policies):
        [part] = check.under
        rows.append((check.guard.name, *part.certain, part.in_doubt.checks))
        warnings += part.breaches.unmatched_patterns() if part.breaches else ()
    columns = ("guard", "checks", "conversations", "checks_in_doubt")
    table = pl.DataFrame(rows, columns, orient="row")
    lead = "No policy keeps them yet, so they were held against the calls that ran."
    exhibit = Exhibit.of("guard_breaches_by_guard", "Calls that broke them", table, " ".join(columns), None)
    return Section("guards", "Guards", " ".join([lead, *warnings]), [exhibit])
