"""Phrases that the answers about a policy share."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from appalens.english import listed
from appalens.notes import Note
from appalens.policy.calls import OUTSIDE_VALUES
from appalens.policy.evaluation.decisions import Gap
from appalens.policy.model.answers import YES, Answer
from appalens.policy.model.audiences import describe
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.senders import runs_commands

T = TypeVar("T")

_ACTS = {"read": "a read of", "grep": "a search of", "webfetch": "a fetch from", "fetch": "a fetch from"}
_NEEDS = {
    "trust_floor": "{} data",
    "includes": "data that {} may see",
    "cap": "an audience no wider than {}",
    "prior": "an earlier call with the effect {}",
    "no_prior": "no earlier call with the effect {}",
    "attention": "an approval for “{}”",
}


def version_unknown(text: str = "Some rows depend on the version of OpenAPPA.") -> Note:
    return Note(
        text, terminal='Give the version as runtime = "0.35.1" in appalens.toml, or with --generation.'
    )


def host_unknown() -> Note:
    return Note("Some rows depend on the host.", terminal="--host says which runs.")


def needs(gaps: Iterable[Gap]) -> str:
    """What a tool needs, in words that follow "needs"."""
    by_rule: dict[Rule, list[Gap]] = {}
    for gap in gaps:
        by_rule.setdefault(gap.rule, []).append(gap)
    annotators: dict[str, list[str | None]] = {}  # by what they asked for
    for rule, own in by_rule.items():
        phrase = listed(dict.fromkeys(map(_need, own)))
        annotators.setdefault(phrase, []).append(rule.annotator if any(map(_is_answer, own)) else None)
    return " or ".join(phrase + _according_to(names) for phrase, names in annotators.items())


def _is_answer(gap: Gap) -> bool:
    """Whether an annotator is known to have asked for exactly this."""
    return bool(gap.annotated and gap.certain and gap.kind not in ("includes", "cap"))


def _need(gap: Gap) -> str:
    if gap.annotated and not _is_answer(gap):
        return f"what the annotator “{gap.rule.annotator}” asks for"
    if gap.kind == "attention" and "blocked" in gap.need:
        return "an approval for “blocked”, which nobody can give"
    if gap.kind == "includes" and "public" in gap.need:
        return "data that anyone may see"
    return _NEEDS[gap.kind].format(describe(gap.need))


def _according_to(annotators: Sequence[str | None]) -> str:
    if None in annotators:
        return ""
    names = (f"“{name}”" for name in dict.fromkeys(annotators))
    return f" according to the annotator {listed(names, 'or')}"


def places(rules: Iterable[Rule], *, most: int = 3) -> str:
    found = [str(place) for place in sorted({rule.place for rule in rules})]
    return ", ".join(found) if len(found) <= most else f"{found[0]} and {len(found) - 1} more rules"


def cite(policy: Policy, tool: str, rules: Collection[Rule] = (), kinds: Sequence[str] = ()) -> str:
    """Calls of `tool`, with the rules that gave their result a label or an effect, or else those that can."""
    if tool in OUTSIDE_VALUES.values():
        return tool
    rules = rules or [
        rule for rule in policy.candidates(tool) if rule.delta or rule.effects or rule.annotator
    ]
    if kinds:
        return f"{named_calls(tool, kinds)} ({', '.join(filter(None, [tool, places(rules)]))})"
    return f"{tool} ({places(rules)})" if rules else tool


def named_calls(tool: str, kinds: Iterable[str | None]) -> str:
    """Such as: a read of “.env” or “.env.example”. With no kinds, the tool's id."""
    names = listed([f"“{kind}”" for kind in kinds if kind], "or", most=3)
    if not names:
        return tool
    if runs_commands(tool):
        return names
    name = tool.rpartition("/")[2]
    return f"{_ACTS.get(name.lower(), f'{name} on')} {names}"


def commonest_first(counts: Counter[T]) -> list[T]:
    return sorted(counts, key=lambda each: (-counts[each], each))


def certainty(answer: Answer) -> str:
    return "certain" if answer is YES else "possible"
