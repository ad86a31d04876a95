"""Phrases that the answers about a policy share."""

import re
from collections.abc import Collection, Iterable
from typing import Literal

from appalens.notes import Note
from appalens.policy.evaluation.decisions import Gap
from appalens.policy.model.audiences import describe
from appalens.policy.model.policy import Policy, Rule

_NEEDS = {
    "trust_floor": "{}",
    "includes": "data that may reach {}",
    "cap": "an audience no wider than {}",
    "prior": "the earlier effect {}",
    "no_prior": "no earlier effect {}",
    "attention": "approval of the mark {}",
}


def left_open(option: Literal["generation", "host"]) -> Note:
    """For an answer that the generation or the host would settle."""
    return Note(
        f"Some rows depend on the {option}.",
        terminal=f"--{option} says which runs.",
        python=f"`{option}=` says which runs.",
    )


def words_of(name: str) -> list[str]:
    """The words of a name in snake, kebab or camel case, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[str], last: str = "and", *, most: int = 5) -> str:
    words = list(items)
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most} others"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def needs(gaps: Iterable[Gap]) -> str:
    """What a tool needs, in words that follow "needs"."""
    by_rule: dict[Rule, dict[str, None]] = {}
    for gap in gaps:
        if gap.annotated and gap.certain and gap.kind not in ("includes", "cap"):
            need = _NEEDS[gap.kind].format(describe(gap.need))
            phrase = f"{need} where the annotator {gap.rule.annotator} says so"
        elif gap.annotated:
            phrase = f"what the annotator {gap.rule.annotator} asks for"
        elif gap.kind == "attention" and "blocked" in gap.need:
            phrase = "approval of the mark blocked, which nobody can give"
        else:
            phrase = _NEEDS[gap.kind].format(describe(gap.need))
        by_rule.setdefault(gap.rule, {})[phrase] = None
    return " or ".join(dict.fromkeys(map(listed, by_rule.values())))


def places(rules: Iterable[Rule], *, most: int = 3) -> str:
    found = [str(place) for place in sorted({rule.place for rule in rules})]
    return ", ".join(found) if len(found) <= most else f"{found[0]} and {len(found) - 1} more rules"


def cite(policy: Policy, tool: str, rules: Collection[Rule] = ()) -> str:
    """`tool`, with the rules that gave its result a label or an effect, or else those that can."""
    rules = rules or [
        rule for rule in policy.candidates(tool) if rule.delta or rule.effects or rule.annotator
    ]
    return f"{tool} ({places(rules)})" if rules else tool
