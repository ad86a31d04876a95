"""An example conversation as the few events that matter to a finding."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from enum import Enum

from appalens.analysis.conversations import with_kinds_of_call
from appalens.report.labels import reasons_in_words
from appalens.store.database import Database

MOST_STEPS, MOST_LOWERINGS = 12, 5
_ENDING = 3  # steps
_NOTICEABLE_S = 1
_BAD_OUTCOMES = frozenset(
    {"denied", "error", "declined", "no_answer", "refused", "unanswered", "failed", "rejected", "partial"}
)
_BAD_EVENTS = frozenset({"failure", "tool failure", "agent.error", "security.event"})


class StoryPart(Enum):
    """The role of an event in a story. Readers see these values."""

    LOWERING = "made it untrusted or private"
    BLOCK = "blocked"
    REMEDY = "remedy"
    RETRY = "retry"
    TROUBLE = "went wrong"
    SLOWEST = "slowest"
    OTHER = ""


@dataclass(frozen=True)
class StoryStep:
    time: datetime | None
    trajectory: str | None
    event: str
    name: str | None
    outcome: str | None
    duration_s: float | None
    detail: str | None
    denial_kind: str | None
    lowered: bool | None = None  # None where the event log does not have the check
    call: str | None = None  # its kind, with which `detail` begins
    part: StoryPart = StoryPart.OTHER
    repeats: int = 1  # how many events of the same kind in a row it stands for
    omitted_before: int = 0

    @property
    def went_wrong(self) -> bool:
        if self.denial_kind == "narrowing":
            return False
        return self.outcome in _BAD_OUTCOMES or self.event in _BAD_EVENTS

    def is_among(self, names: frozenset[str]) -> bool:
        return self.name in names or self.call in names

    @property
    def is_worth_timing(self) -> bool:
        return self.part is StoryPart.SLOWEST or (self.duration_s or 0) >= _NOTICEABLE_S


@dataclass(frozen=True)
class Story:
    steps: Sequence[StoryStep] = ()
    events: int = 0  # in the whole conversation

    @property
    def day(self) -> date | None:
        return next((step.time.date() for step in self.steps if step.time), None)


def read(db: Database, conversations: Sequence[str]) -> dict[str, list[StoryStep]]:
    """Every event of each conversation, in order."""
    events: dict[str, list[StoryStep]] = defaultdict(list)
    if conversations:
        rows = with_kinds_of_call(db, db.query("review/story_events", conversations=list(conversations)))
        for row in rows.drop("producer", "depth").to_dicts():
            conversation = row.pop("conversation")
            row["detail"] = (
                "; ".join(filter(None, [row["call"], reasons_in_words(row["detail"] or "")])) or None
            )
            events[conversation].append(StoryStep(**row))
    return events


def tell(events: Sequence[StoryStep], names: frozenset[str]) -> Story:
    """What happened to the tools, calls or externals called `names`, after the calls that lowered the label.

    Where the conversation has none of `names`, it is what went wrong in it, or else its slowest event.
    """
    steps = list(_with_parts(events))
    chosen = _central(steps, names)
    if chosen and any(steps[index].event == "check" for index in chosen):
        lowerings = [index for index in range(chosen[-1]) if steps[index].part is StoryPart.LOWERING]
        chosen = sorted({*lowerings[-MOST_LOWERINGS:], *chosen})
    return Story(_shortened(_folded([steps[index] for index in chosen])), len(events))


def _with_parts(events: Sequence[StoryStep]) -> Iterator[StoryStep]:
    """Give each event its role. With no event log, a call that ran after a narrowing lowered the label."""
    last_denial: dict[tuple[str | None, str | None], StoryStep] = {}
    for step in events:
        if step.event != "check":
            if step.event == "remedy":
                yield replace(step, part=StoryPart.REMEDY)
            elif step.event == "message" and step.detail:
                yield replace(step, part=StoryPart.LOWERING)
            else:
                yield replace(step, part=StoryPart.TROUBLE) if step.went_wrong else step
            continue
        denial = last_denial.pop((step.trajectory, step.name), None)
        if step.outcome == "denied":
            last_denial[step.trajectory, step.name] = step
        yield replace(step, part=_part_of_check(step, denial))


def _part_of_check(check: StoryStep, denial_before: StoryStep | None) -> StoryPart:
    if check.lowered:
        return StoryPart.LOWERING
    if denial_before and denial_before.denial_kind == "narrowing":
        if check.outcome == "allowed" and check.lowered is None:
            return StoryPart.LOWERING
    elif denial_before:
        return StoryPart.RETRY
    if check.denial_kind == "blocked":
        return StoryPart.BLOCK
    return StoryPart.TROUBLE if check.went_wrong else StoryPart.OTHER


def _central(steps: list[StoryStep], names: frozenset[str]) -> list[int]:
    """The positions of the events that the story is about. If that is the slowest one, it is marked."""
    if not any(step.is_among(names) for step in steps):
        names = frozenset(
            step.name for step in steps if step.event == "check" and step.went_wrong and step.name
        )
    named = [index for index, step in enumerate(steps) if step.is_among(names)]
    wrong = [index for index in named or range(len(steps)) if steps[index].went_wrong]
    if named and wrong:
        return [index for index in named if index >= wrong[0]]
    if wrong:
        return wrong
    if any(steps[index].event == "check" for index in named):
        return named[-MOST_STEPS:]
    timed = [index for index in named or range(len(steps)) if steps[index].duration_s is not None]
    if not timed:
        return list(range(len(steps)))[-MOST_STEPS:]
    slowest = max(timed, key=lambda index: steps[index].duration_s or 0)
    steps[slowest] = replace(steps[slowest], part=StoryPart.SLOWEST)
    return [slowest]


def _shortened(steps: list[StoryStep]) -> list[StoryStep]:
    """A long story without its middle."""
    if len(steps) <= MOST_STEPS:
        return steps
    beginning, ending = steps[: MOST_STEPS - _ENDING], steps[-_ENDING:]
    omitted = sum(step.repeats for step in steps[len(beginning) : -_ENDING])
    return [*beginning, replace(ending[0], omitted_before=omitted), *ending[1:]]


def _folded(steps: Sequence[StoryStep]) -> list[StoryStep]:
    folded: list[StoryStep] = []
    for step in steps:
        if folded and _alike(folded[-1], step):
            folded[-1] = replace(folded[-1], repeats=folded[-1].repeats + 1)
        else:
            folded.append(step)
    return folded


def _alike(one: StoryStep, other: StoryStep) -> bool:
    return replace(one, time=other.time, duration_s=other.duration_s, repeats=other.repeats) == other
