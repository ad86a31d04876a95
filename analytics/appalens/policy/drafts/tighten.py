"""Drafts in the other direction: what could be closed, and how much recorded work that would have stopped."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from appalens.analysis.sampling import sample_of
from appalens.analysis.scope import Scope
from appalens.notes import Note
from appalens.policy.drafts.choosing import choose, options_for
from appalens.policy.drafts.kinds import TIGHTENING
from appalens.policy.drafts.kinds.repair_guard import UnprovedGuard
from appalens.policy.drafts.option import Option
from appalens.policy.drafts.unneeded import Unneeded
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.model.policy import Policy
from appalens.policy.model.senders import sends_out
from appalens.policy.walking.caveats import version_notes
from appalens.policy.walking.traffic import Count
from appalens.questions.metric import Needs
from appalens.store.database import Database


class Tightenings(NamedTuple):
    policy: Policy
    options: list[Option]
    traffic: Count | None  # None where the record cannot show what a draft would block
    notes: list[str]


def tighten(db: Database, scope: Scope, bench: Workbench, *, top: int, tolerance: float) -> Tightenings:
    """A repair of each guard that does not hold, then the `top` other drafts. Writes no file.

    A requirement may stop the share `tolerance` of the conversations in which its tool ran.
    """
    policy = bench.policy
    notes = [*policy.warnings, *bench.traffic.notes, *version_notes(bench.evaluator.policy, bench.traffic)]
    options = []
    for need in bench.needs(UnprovedGuard):
        option, passed_over = choose(need, may_be_drastic=True)
        if option:
            options.append(option)
        else:
            notes.append(
                f"Nothing is drafted for {need.subject!r}: {'; '.join(map(str, passed_over)) or need.advice}."
            )

    obstacle = sample_of(db, scope).obstacle(Needs.CONVERSATIONS, by_policy=True)
    if not bench.total.checks:
        obstacle = "no check is on record"
    if obstacle:
        notes.append(Note.warning(f"Only repairs are drafted, and what they block is unknown: {obstacle}."))
    elif top:
        sorts = [sort for sort in TIGHTENING if issubclass(sort, Unneeded)]
        found = [each for sort in sorts for each in _affordable(bench.needs(sort), top, tolerance)]
        best = list(islice((each for each in sorted(found, key=_worth) if not each.objection), top + 1))
        options += best[:top]
        notes.append(_period(db, scope, bench.total))
        if best[top:]:
            notes.append(Note("There are more drafts.", terminal="Raise --top."))
    return Tightenings(policy, options, None if obstacle else bench.total, notes + bench.as_it_is.warnings())


def _affordable(needs: Sequence[Unneeded], top: int, tolerance: float) -> Iterator[Option]:
    """For each need, the first draft that stops little enough."""
    worth_one = 0  # drafts that close one thing and cost nothing, of which no more than `top` can be shown
    for need in needs:
        for option in options_for(need):
            if option.draft.closes and worth_one > top:
                break
            if need.affords(option, tolerance) and not need.shortfall(option):
                worth_one += bool(option.draft.closes) and not option.price.stopped_conversations
                yield option
                break


def _worth(option: Option) -> tuple[float, bool, int, str]:
    """Those that close most for each conversation that they stop come first."""
    sends = any(sends_out(option.before, tool) for tool in option.need.tools)
    for_each_stop = len(option.closes) / (1 + option.price.stopped_conversations)
    return -for_each_stop, not sends, -option.calls_affected.conversations, option.id


def _period(db: Database, scope: Scope, total: Count) -> str:
    period = db.query("review/extent", scope=scope.value).row(0, named=True)
    extent = f"has {total}"
    if period["first_time"] and period["last_time"]:
        extent = f"runs from {period['first_time']:%Y-%m-%d} to {period['last_time']:%Y-%m-%d}"
    return f"The record {extent}. What is needed more rarely than that looks unused."
