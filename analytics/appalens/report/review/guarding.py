"""Holds each guard against every policy that ran in the period, and against the traffic under it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from appalens.once import only_once
from appalens.policy.config import Guard
from appalens.policy.guards.breaches import Breaches
from appalens.policy.guards.verify import Judgement, Verdict
from appalens.policy.model.answers import MAYBE, YES
from appalens.policy.walking.traffic import NOTHING, Count
from appalens.report.review.policies import Policies, Ran, Text


@dataclass(frozen=True)
class GuardUnder:
    """One guard under one policy whose text is known, or against the calls that no policy checked."""

    ran: Ran
    text: Text | None
    judgement: Judgement | None  # None if the policy no longer runs, or the guard does not fit it
    breaches: Breaches | None  # None without traffic

    @property
    def verdict(self) -> Verdict | None:
        return self.judgement.verdict if self.judgement else None

    @property
    def certain(self) -> Count:
        return self.breaches.counts.get(YES, NOTHING) if self.breaches else NOTHING

    @property
    def in_doubt(self) -> Count:
        """Calls that may have broken it. There are none where the text proves that it holds."""
        if self.breaches is None or self.verdict is Verdict.HOLDS:
            return NOTHING
        return self.breaches.counts.get(MAYBE, NOTHING)


@only_once
def checks_of(policies: Policies) -> list[GuardCheck]:
    running = sum(ran.still_runs for ran in policies.ran) if policies.guards else 0
    return [GuardCheck(guard, list(_under_each(policies, guard)), running) for guard in policies.guards]


def _under_each(policies: Policies, guard: Guard) -> Iterator[GuardUnder]:
    for ran in policies.ran:
        if (text := ran.text) is not None:
            judgements = policies.verified_under(text).judgements if ran.still_runs else []
            judgement = next((each for each in judgements if each.guard == guard), None)
            breaches = Breaches(policies.traffic(text), text.policy, guard) if text.scope else None
            yield GuardUnder(ran, text, judgement, breaches)
    if scope := policies.unchecked_scope:
        ran = Ran("no policy", scope, None, "", still_runs=False)
        yield GuardUnder(ran, None, None, Breaches(policies.traffic_in(scope), None, guard))


@dataclass(frozen=True)
class GuardCheck:
    guard: Guard
    under: list[GuardUnder]  # in the order of `Policies.ran`, without those whose text is unknown
    running: int  # how many policies still run, with a known text or not

    @property
    def not_keeping(self) -> list[GuardUnder]:
        return [each for each in self.under if each.verdict is Verdict.BROKEN]

    @property
    def breached(self) -> list[GuardUnder]:
        return [each for each in self.under if each.certain.checks]

    @property
    def doubtful(self) -> list[GuardUnder]:
        return [each for each in self.under if each.in_doubt.checks]

    @property
    def holds_now(self) -> bool:
        """Whether it is proved for every policy that still runs. Only then is a problem with it over."""
        proved = [each for each in self.under if each.verdict is Verdict.HOLDS and not each.certain.checks]
        is_broken_elsewhere = any(each.text is None for each in self.breached)
        return 0 < self.running == len(proved) and not is_broken_elsewhere
