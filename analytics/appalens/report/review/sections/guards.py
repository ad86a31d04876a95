"""The verdict on each guard or, where there is none yet, a few to start from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from appalens.policy.config import FILE_NAME
from appalens.policy.drafts.edit import literal
from appalens.policy.guards import results
from appalens.policy.guards.suggesting import Suggestion, suggest
from appalens.policy.guards.verify import Verdict
from appalens.report.review.model import Exhibit, Section
from appalens.report.review.policies import Policies

_WIDTH = 110


def sections(policies: Policies) -> Iterator[Section]:
    text = policies.guarded
    if text is None:
        if policies.guards and "appa" in policies.facts.producers:
            yield Section("guards", "Guards", "They were not checked, as that takes the policy's text.")
    elif policies.guards:
        judgements = policies.verified.judgements
        holding = sum(each.verdict is Verdict.HOLDS for each in judgements)
        lead = (
            f"Proved for {text.policy.root} over all sequences of calls: {holding} of {len(policies.guards)}."
        )
        rows, columns = results.table(judgements, None), "guard verdict steps reason"
        exhibit = Exhibit.of("guard_verdicts", "Verdicts", rows, columns, policies.verify_command())
        yield Section("guards", "Guards", lead, [exhibit])
    elif suggestions := suggest(text.policy):
        lead = (
            f"No guard says yet what must never happen. These come from the labels and sinks of "
            f"{text.policy.root}; each list is a start, to be completed. Paste those that you mean into "
            f"{FILE_NAME} and run `appalens policy verify`: "
            "one that is broken shows a way that is open today."
        )
        yield Section("guards", "Suggested guards", lead, snippet="\n".join(map(_as_toml, suggestions)))


def _as_toml(suggestion: Suggestion) -> str:
    lines = ["[[guard]]"]
    for key, value in suggestion._asdict().items():
        if value:
            line = f"{key} = {literal(value)}"
            lines.append(line if len(line) <= _WIDTH or key == "name" else _one_per_line(key, value))
    return "\n".join(lines) + "\n"


def _one_per_line(key: str, patterns: Sequence[str]) -> str:
    return "\n".join([f"{key} = [", *(f"  {literal(each)}," for each in patterns), "]"])
