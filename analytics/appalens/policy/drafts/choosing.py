"""Finds the best option for one need, and says why each better one was passed over."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from appalens.policy.drafts.draft import Draft, Need
from appalens.policy.drafts.kinds import KINDS
from appalens.policy.drafts.option import Option
from appalens.policy.guards.patterns import Role, patterns_of


class PassedOver(NamedTuple):
    draft: Draft
    why: str
    can_be_taken: bool = False  # by its id

    def __str__(self) -> str:
        words = f"{self.draft.mention or self.draft.change}, as {self.why}"
        return f"{words} (--take {self.draft.id})" if self.can_be_taken else words

    @property
    def without_arguments(self) -> str:
        """The words for a pull request, which must not quote the arguments of a draft that was left out."""
        words = self.draft.without_arguments
        return f"{words}, as {self.why}" if words else str(self)


class Choice(NamedTuple):
    option: Option | None
    passed_over: Sequence[PassedOver] = ()


def options_for(
    need: Need, base: Option | None = None, reason: str | None = None, *, name: str | None = None
) -> Iterator[Option]:
    """In the order of the kinds. `reason` is for the comments in the patch, and `name` chooses a kind."""
    for kind in KINDS[type(need)]:
        if name is None or name.startswith(kind.__name__):
            for draft in kind(need, base.policy if base else need.bench.policy):
                yield Option(need, draft, base, reason)


def choose(
    need: Need, base: Option | None = None, reason: str | None = None, *, may_be_drastic: bool
) -> Choice:
    """The first that nothing speaks against. A drastic one comes after all others, if at all."""
    passed_over, drastic = list[PassedOver](), list[Option]()
    for option in need.in_order(options_for(need, base, reason)):
        is_drastic_by_kind = option.draft.drastic and not option.draft.obstacle  # which saves pricing it
        if is_drastic_by_kind or (not option.fault and option.drastic):
            drastic.append(option)
        elif option.objection:
            passed_over.append(PassedOver(option.draft, option.objection))
        else:
            # A drastic one that came earlier is worth knowing of only if it does more.
            better = [each for each in drastic if not need.is_met_by(option) and need.is_met_by(each)]
            return Choice(option, [*passed_over, *map(_left, better[:1])])
    for option in drastic if may_be_drastic else ():
        if not option.draft.mention and not option.objection:
            return Choice(option, passed_over)
    # Holding an option to the guards takes longest, so here that is done only where it is likely to fail.
    is_suspect = bool(passed_over) and need.guard is None
    first_of_kind = {(each.draft.kind, bool(each.draft.mention)): each for each in reversed(drastic)}
    for option in (each for each in drastic if each in first_of_kind.values()):
        objection = option.objection if is_suspect or _is_guarded(option) else None
        passed_over.append(PassedOver(option.draft, objection) if objection else _left(option))
    return Choice(None, passed_over)


def _is_guarded(option: Option) -> bool:
    forbidden = (pattern for guard in option.bench.guards for pattern in patterns_of(guard)[Role.NEVER])
    return option.need.guard is None and any(pattern.names(option.need.subject) for pattern in forbidden)


def _left(option: Option) -> PassedOver:
    return PassedOver(option.draft, str(option.draft.drastic or option.drastic), can_be_taken=True)
