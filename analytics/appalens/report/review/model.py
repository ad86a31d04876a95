"""What a review says. HTML, Markdown, JSON and the terminal all render this, and add nothing to it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import IntEnum, StrEnum, auto
from types import ModuleType
from typing import Any, Literal

import polars as pl

from appalens.analysis.stats.shares import AffectedShare
from appalens.policy.config import Baseline, DecidedAs, Decision
from appalens.policy.finding_ids import finding_id
from appalens.policy.guards.suggesting import Suggestion
from appalens.report.escape import for_terminal
from appalens.report.review.stories import Story

MOST_ROWS = 50
_BY_DAY = ", by day"
CAUTION = "A finding is a pattern to investigate, never proof of an attack or a defect."
HOW_TO_READ_AN_EDIT = (
    "A call gets the first rule that matches it. `requires` is what must hold for it to run unless someone "
    "approves; nobody can approve `blocked`. `delta` marks the conversation as untrusted (`trust`), or as "
    "private to the user (`self`) or the staff (`internal`). An `annotator` is a program that sets "
    "`requires` and `delta` per call. A command only writes the lines marked + and − as a Git patch. For "
    "several edits, give one command all their --take options."
)
WHAT_A_GUARD_IS = "A guard is a statement in appalens.toml of what must never happen; it blocks nothing."
VERDICTS = {
    DecidedAs.FIX: "it should change (for a policy, `appalens policy change` then drafts the edit)",
    DecidedAs.INTENDED: "it is right as it is (later reviews then set it aside)",
    DecidedAs.LATER: "it is a problem for another day (it is set aside too)",
}

Severity = Literal["high", "medium", "low"]
SEVERITIES = ("high", "medium", "low")  # gravest first
# Draws a chart. It is given the module `report.charts`, so that formats without charts skip Altair.
Draw = Callable[[ModuleType], Any]


@dataclass(frozen=True)
class Exhibit:
    """A table, perhaps a chart of it, and the command that gives all its rows."""

    id: str
    title: str
    rows: pl.DataFrame  # the first MOST_ROWS
    total_rows: int
    notes: tuple[str, ...] = ()
    command: str | None = None
    draw: Draw | None = None

    @classmethod
    def of(
        cls,
        id: str,
        title: str,
        rows: pl.DataFrame,
        columns: str,
        command: str | None,
        draw: Draw | None = None,
        *,
        notes: Sequence[str] | None = None,
    ) -> Exhibit:
        """The named `columns` of `rows`, with their notes unless `notes` replaces them."""
        notes = getattr(rows, "notes", ()) if notes is None else notes
        if "day" in rows.columns and rows.height and not rows["day"].count():  # the event log has no times
            title, draw = title.removesuffix(_BY_DAY), None
        shown = pl.DataFrame(rows.select(columns.split()).head(MOST_ROWS).get_columns())
        return cls(id, title, shown, rows.height, tuple(notes), command, draw)


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    lead: str
    exhibits: Sequence[Exhibit] = ()
    snippet: str | None = None  # TOML to paste into appalens.toml
    listing: str | None = None  # a text to look things up in, which only the page shows


@dataclass(frozen=True)
class Example:
    conversation: str
    command: str
    story: Story = field(default_factory=Story)  # the review fills it in


@dataclass(frozen=True)
class Report:
    """What an agent said. A manipulated agent can say anything."""

    report_id: str | None
    conversation: str | None
    untrusted_message: str | None


@dataclass(frozen=True)
class Evidence:
    exhibit: Exhibit | None = None
    examples: Sequence[Example] = ()
    reports: Sequence[Report] = ()
    tools: frozenset[str] = frozenset()  # shown in the examples; by default the subject


@dataclass(frozen=True)
class Hunk:
    """Lines of TOML at one place. As in a patch, each begins with "+", "-" or a space."""

    place: str
    lines: Sequence[str]


@dataclass(frozen=True)
class Edit:
    """The change to a file that answers a finding."""

    summary: str
    hunks: Sequence[Hunk]
    cost: str
    caution: str | None = None  # what it gives up, or takes for granted


class Rank(IntEnum):
    """The order of the kinds among findings of the same severity."""

    AUDIT_CHAINS = auto()
    UNCHECKED_GUARDS = auto()
    BROKEN_GUARDS = auto()
    RISKY_CALLS = auto()
    OPENED_FLOWS = auto()
    DOUBTS_ABOUT_THE_DATA = auto()
    BLOCKS = auto()
    OTHER_SECURITY = auto()
    WASTE = auto()  # of money or of people's time
    OTHER = auto()


@dataclass(frozen=True)
class Kind:
    """A kind of finding. Each is declared once, beside the rule that finds it."""

    name: str
    rank: Rank = Rank.OTHER
    is_security: bool = False  # then its gravest finding has a place kept in the top
    is_effect: bool = False  # then another finding of the same cause leads


@dataclass(frozen=True)
class Size:
    """How much a finding affects. It counts only those that met the problem, not all who might have."""

    words: str
    conversations: int | None = None  # or sessions, or runs
    share: AffectedShare | None = None  # what a trend is judged on
    cases: int | None = None  # checks, calls or records; ranks findings whose conversations are unknown
    command: str | None = None  # prints the number of conversations that it is a share of


UNKNOWN_SIZE = Size("conversations unknown")


@dataclass(frozen=True)
class Seen:
    """When a finding was first and last seen. Both are None if the records have no times."""

    first: datetime | None = None
    last: datetime | None = None

    @classmethod
    def over(cls, times: Iterable[datetime | None]) -> Seen:
        known = [time for time in times if time is not None]
        return cls(min(known, default=None), max(known, default=None))


class Trend(StrEnum):
    """How a finding has moved since the previous review. `SAME` means no clear evidence of a change."""

    NEW = "new"
    WORSE = "worse"
    SAME = "same"
    BETTER = "better"


@dataclass(frozen=True)
class Decided:
    decision: Decision
    baseline: Baseline  # the finding when it was decided
    why_back: str | None  # None while the decision holds


@dataclass(frozen=True)
class Gone:
    """A finding of the previous review that this review no longer has, as it was worded then."""

    id: str
    kind: str
    title: str
    size: str
    remark: str | None


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: Kind
    subject: str | None = None  # the tool, external, metric or run
    severity: Severity
    title: str
    size: Size = UNKNOWN_SIZE
    seen: Seen = Seen()
    detail: str
    cause: str | None = None  # where the record or the policy's text tells
    next_step: str
    next_command: str | None = None
    command: str  # prints the figures
    more_commands: Sequence[str] = ()  # print those that `command` does not
    # The id, where it is not the kind and the subject. Findings with one id become one finding.
    about: str | None = None
    # What a decision on it covers, such as each flow. It comes back when it gains an entry, so no
    # entry may hold a count, a time or a line number.
    meaning: frozenset[str] = frozenset()
    # The cause of each entry of `meaning` that has its own, to show when the finding comes back for it.
    causes: Mapping[str, str] = field(default_factory=dict)
    guard: Suggestion | None = None  # one that would forbid what it reports
    let_through: frozenset[str] = frozenset()  # the tools that ran against a guard
    # Whether, of it and another finding, the first is the cause of the second. A finding with exactly one
    # cause becomes a symptom of it.
    is_cause: Callable[[Finding, Finding], bool] | None = field(default=None, repr=False, compare=False)
    past_title: str | None = None  # replaces a title in the present tense once the problem has ended
    # Only some findings show evidence, so it is gathered once they are ranked.
    gather: Callable[[], Evidence] = field(default=Evidence, repr=False, compare=False)

    # The review fills in the rest.
    status: Literal["open", "gone"] = "open"
    symptoms: Sequence[Finding] = ()  # the other findings of the same cause
    evidence: Evidence = field(default_factory=Evidence)
    edit: Edit | None = None  # only the top findings get one
    population: str = ""  # the filters that chose the conversations which its shares are of
    trend: Trend | None = None  # None without a previous review
    trend_reason: str | None = None
    decided: Decided | None = None

    @property
    def id(self) -> str:
        """The finding's id, which is the same in every review and store."""
        return self.about or finding_id(self.kind.name, self.subject)

    @property
    def ids(self) -> set[str]:
        """Its id and those of its symptoms, which can be findings of their own in another review."""
        return {each.id for each in (self, *self.symptoms)}

    @property
    def shares(self) -> dict[str, AffectedShare]:
        """The share of conversations that it and each symptom affect, under names that stay the same."""
        shares = {}
        for each in (self, *self.symptoms):
            name = finding_id(each.kind.name, None if each.id == each.kind.name else each.subject)
            if each.size.share:
                shares[f"{name} among {self.population}" if self.population else name] = each.size.share
        return shares

    @property
    def baseline(self) -> Baseline:
        """What is saved of the finding, to tell later whether it has changed."""
        return Baseline(frozenset(map(for_terminal, self.meaning)), self.shares)

    @property
    def first_command(self) -> str:
        """The one command that a page shows unfolded."""
        return self.next_command or self.command

    @property
    def came_back(self) -> str | None:
        """Why the decision that set this finding aside no longer applies."""
        return self.decided.why_back if self.decided and self.status == "open" else None

    @property
    def is_set_aside(self) -> bool:
        if self.decided is None or self.status == "gone":
            return False
        return self.decided.decision.verdict is not DecidedAs.FIX and not self.came_back

    @property
    def is_news(self) -> bool:
        return self.trend in (Trend.NEW, Trend.WORSE) or self.came_back is not None


@dataclass(frozen=True)
class Headline:
    """A figure at the top of the review: of the later side, if there is a comparison."""

    metric: str
    label: str
    value: float | None
    before: float | None = None
    verdict: str | None = None
    worse: bool | None = None
    remark: str | None = None


@dataclass(frozen=True, kw_only=True)
class Content:
    summary: str
    is_simulated: bool
    first_time: datetime | None
    last_time: datetime | None
    holds: Sequence[str]  # a phrase for each producer
    producers: Sequence[str]
    filters: dict[str, str]
    sides: tuple[str, str] | None
    headlines: Sequence[Headline]
    findings: Sequence[Finding]
    more_findings: Sequence[Finding]
    unlisted: Sequence[Finding]
    decided: Sequence[Finding]  # those that a decision sets aside
    unmatched_decisions: Sequence[Decision]
    gone: Sequence[Gone]  # since the previous review
    decide_command: str  # with placeholders, and the options that find these findings again
    only_finding: str | None  # its id, where the review is cut down to one
    sections: Sequence[Section]
    in_brief: Sequence[str]  # a few lines from the sections, for the terminal, which shows no more of them
    warnings: Sequence[str]  # what may make the review wrong or incomplete
    notes: Sequence[str]  # what it rests on
    folder: str | None = None  # in which its commands run, from the page's own, if the page lies above it
