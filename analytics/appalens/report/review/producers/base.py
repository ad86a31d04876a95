"""What the review makes of any producer's decisions. A producer that has more to show overrides it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime

from appalens.analysis.denials import denials
from appalens.english import counted
from appalens.report.review.facts import Facts
from appalens.report.review.model import Exhibit, Finding, Section
from appalens.report.review.policies import Policies

Rule = Callable[[Facts], Iterable[Finding]]
PolicyRule = Callable[[Facts, Policies], Iterable[Finding]]

_COLUMNS = "tool checks conversations denied errors denial_rate denial_rate_low denial_rate_high"


class ProducerReview:
    rules: Sequence[Rule] = ()  # these may run on another thread
    policy_rules: Sequence[PolicyRule] = ()
    needs_rules = True  # False where the shared rules find all that its records can show
    record_name = "{label} check"  # what one of its decisions is called under the title
    # The metrics at the top of the page.
    headlines: Sequence[str] = ("denial_rate", "error_rate", "p95_s")

    def __init__(self, name: str) -> None:
        self.name = name

    def has_records(self, facts: Facts) -> bool:
        return bool(facts.row(denials, facts.of(self.name))["checks"])

    def holds(self, facts: Facts) -> str:
        """How much of its traffic is in scope, in words."""
        scope = facts.of(self.name)
        total, record = facts.row(denials, scope), self.record_name.format(label=scope.abilities.label)
        if total["checks"] is None:
            return f"an unknown number of {record}s"
        within = f" in {counted(total['conversations'], 'conversation')}" if total["conversations"] else ""
        return counted(total["checks"], record) + within

    def times(self, facts: Facts) -> Sequence[datetime | None]:
        """Times that include the first and the last of its traffic in scope."""
        return facts.query("decision_times", facts.of(self.name)).row(0)

    def in_brief(self, facts: Facts) -> Sequence[str]:
        """A few lines for the terminal, which shows no sections."""
        return ()

    def sections(self, facts: Facts) -> Iterator[Section]:
        scope = facts.of(self.name)
        total, tools = facts.row(denials, scope), facts.ask(denials, scope, by="tool")
        command = facts.command("denials --by tool --wide", facts.scope, producer=self.name)
        yield Section(
            self.name,
            f"{scope.abilities.label} decisions",
            f"Denied: {total['denied']:,} of {counted(total['decisions'], 'decision')}.",
            [Exhibit.of(f"{self.name}_by_tool", "By tool", tools, _COLUMNS, command, notes=tools.notes)],
        )
