"""A sequence of moves in words, and as an `.appa` test."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from appalens.policy.checks.scripts import is_argument_name
from appalens.policy.config import Guard
from appalens.policy.evaluation.evaluate import DOUBTS
from appalens.policy.guards.calls import arguments_naming_audiences, example_of
from appalens.policy.guards.moves import Errand, Move
from appalens.policy.model.answers import YES
from appalens.policy.model.audiences import is_plain, placeholders
from appalens.policy.model.policy import Policy
from appalens.policy.wording import listed


def story(moves: Sequence[Move]) -> str:
    """How the forbidden call gets to run, and which earlier calls need more than to be made."""
    *earlier, last = moves
    told = [_told(move) for move in earlier if move.errand or move.way != "allow" or move.call.arguments]
    return "; then ".join([*told, _told(last)])


def _told(move: Move) -> str:
    ways = {
        "allow": "",
        "authority": f" with the approval of {listed(move.parties, 'or')}",
        "sanitizer": f" through the sanitizer {listed(move.parties)}",
        "withhold": " with its result withheld",
    }
    where = _told_errand(move.errand) if move.errand else ""
    call = move.call.tool
    if move.call.arguments:
        call += f" {json.dumps(move.call.arguments, default=str)}"
    return f"{call} runs under {move.call.rule.place}{ways[move.way]}{where}"


def _told_errand(errand: Errand) -> str:
    if not errand.answers:
        return " in a subagent that returns nothing"
    if errand.sanitizers:
        return f" in a subagent whose answer passes the sanitizer {listed(errand.sanitizers)}"
    return " in a subagent"


def doubts(policy: Policy, moves: Sequence[Move]) -> tuple[str, ...]:
    """What decides whether these moves, which may all work, do."""
    found = [doubt for move in moves for doubt in _doubts_of(policy, move)]
    return tuple(dict.fromkeys(found)) or (DOUBTS["remedy"],)


def _doubts_of(policy: Policy, move: Move) -> Iterator[str]:
    call, rule = move.call, move.call.rule
    if rule.annotator and not policy.annotators[rule.annotator].inert:
        yield f"annotator {rule.annotator}"
    if call.arguments is None:
        open_arguments = arguments_naming_audiences(policy, rule)
        if move.works is YES:
            open_arguments -= placeholders(rule.requires.contains)
        yield from (f"argument {name} of {call.tool}" for name in sorted(open_arguments))
    if example_of(policy, call) is None:
        yield f"the arguments of {call.tool}, which choose between rules"
    elif rule.parameters:
        yield f"the arguments of {call.tool}, which must fit its parameters"
    if move.works is not YES:
        yield from (f"the members of {audience}" for audience in _audiences_compared(move))
    if move.way == "authority":
        for name in move.parties:
            if policy.builtin("authorities", policy.authorities[name]) is None:
                yield f"authority {name}, which nothing binds"
            elif policy.authorities[name].unattended_only:
                yield f"whether the session is unattended, for authority {name}"
    if move.errand and move.errand.spawn is None:
        yield "whether a subagent can be started"
    if move.errand and len(move.errand.sanitizers) > 1:
        yield "whether a subagent can start another"


def _audiences_compared(move: Move) -> list[str]:
    """The groups and levels whose members a service would have to list."""
    entries: set[str] = set()
    for gap in move.branch.gaps:
        needs_members = gap.unanswerable or not gap.certain
        if (
            gap.kind in ("includes", "cap")
            and needs_members
            and not gap.annotated
            and "public" not in gap.need
        ):
            entries = entries.union(gap.need, *move.before.best.audience)
    return sorted(each for each in entries if not is_plain(each) and not placeholders(frozenset({each})))


def script(guard: Guard, moves: Sequence[Move]) -> str | None:
    """A test that fails at its last step while the guard is broken this way.

    None where the format cannot say it: it has no subagents, and takes only plain names for arguments.
    """
    names = [name for move in moves for name in move.call.arguments or ()]
    if any(move.errand for move in moves) or not all(map(is_argument_name, names)):
        return None
    *earlier, last = moves
    lines = [f"# Guard {json.dumps(guard.name, ensure_ascii=False)}: the last step fails while it can run."]
    if guard.unless_person:
        lines.append("# If the repair is to ask a person, make it `expect authority NAME`.")
    for move in earlier:
        party = f" {move.parties[0]}" if move.way == "sanitizer" else ""
        lines += ["", *_step(move), f"expect {move.way}{party}"]
    return "\n".join([*lines, "", *_step(last), "expect deny", ""])


def _step(move: Move) -> list[str]:
    if not move.call.arguments:
        return [f"{move.call.tool} {{}}"]
    arguments = [f"  {name}: {json.dumps(value, default=str)}" for name, value in move.call.arguments.items()]
    return [f"{move.call.tool} {{", *arguments, "}"]
