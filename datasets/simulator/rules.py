"""Decides calls by the simulated policies. It shares no code with appalens, so that it can check it.

It knows only what those files use: two ranks, literal readers, `$argument` readers, selectors of one clause,
annotators, `"*"`, effects and attention. No contract there has both requirements and a label, so every
generation of APPA decides alike.
"""

import hashlib
import json
import re
import tomllib
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple


class State(NamedTuple):
    trusted: bool = True
    audience: frozenset[str] | None = None  # None is the public
    effects: frozenset[str] = frozenset()

    def met_with(self, other: "State") -> "State":
        if self.audience is None or other.audience is None:
            audience = other.audience if self.audience is None else self.audience
        else:
            audience = self.audience & other.audience
        return State(self.trusted and other.trusted, audience, self.effects | other.effects)

    def label(self) -> "State":
        return State(self.trusted, self.audience)


class Answer(NamedTuple):
    """What a model says of a call, should an annotator be asked."""

    untrusted: bool = False
    needs_trust: bool = False


class Call(NamedTuple):
    tool: str
    arguments: str = "{}"  # as JSON
    answer: Answer = Answer()


class Contract(NamedTuple):
    """What the first matching rule, with its annotator's answer, makes of a call."""

    position: int  # among the rules of its tool
    annotator: str | None
    needs_trust: bool
    readers: frozenset[str]
    prior: frozenset[str]
    no_prior: frozenset[str]
    marks: tuple[str, ...]
    result: State


class Ruling(NamedTuple):
    gaps: tuple[str, ...]
    narrowing: bool
    after: State  # once the call has run


class Policy:
    def __init__(self, name: str, text: str, *, id: str, revision: int | None = None) -> None:
        """A policy without a `revision` is pinned: a conversation keeps it to the end."""
        composed = tomllib.loads(text)
        self.name, self.text, self.id, self.revision = name, text, id, revision
        self.document = composed["policy"]
        self.approver: str = self.document["authority"][0]["name"]
        self.timeout_s: float = composed["externals"]["timeout_ms"] / 1000
        self._rules: dict[str, list[dict[str, Any]]] = {}
        for rule in self.document["tool"]:
            self._rules.setdefault(rule["name"].partition("(")[0], []).append(rule)
        self.contract = lru_cache(maxsize=4096)(self._contract)

    def _contract(self, call: Call) -> Contract | None:
        """None if the tool is undeclared."""
        arguments = json.loads(call.arguments)
        for rules in (self._rules.get(call.tool, []), self._rules.get("*", [])):
            for position, rule in enumerate(rules):
                if _selects(rule["name"], arguments):
                    return _read(rule, position, arguments, call.answer)
        return None


def bundled(name: str) -> str:
    return files("appalens.datasets").joinpath(f"{name}.toml").read_text("utf-8")


def hash_of_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def hash_of_meaning(text: str) -> str:
    return hash_of_text(json.dumps(tomllib.loads(text), sort_keys=True))


@cache
def rule_on(contract: Contract, state: State) -> Ruling:
    raised = {
        "attention": bool(contract.marks),
        "includes": state.audience is not None and not contract.readers <= state.audience,
        "no_prior": not state.effects.isdisjoint(contract.no_prior),
        "prior": not state.effects >= contract.prior,
        "trust_floor": contract.needs_trust and not state.trusted,
    }
    after = state.met_with(contract.result)
    gaps = tuple(gap for gap, is_raised in raised.items() if is_raised)
    return Ruling(gaps, after.label() != state.label(), after)


def _selects(name: str, arguments: dict[str, Any]) -> bool:
    selector = re.fullmatch(r"[^(]+\((\w+):(.*)\)", name)
    return selector is None or fnmatchcase(arguments.get(selector[1], ""), selector[2])


def _read(rule: dict[str, Any], position: int, arguments: dict[str, Any], answer: Answer) -> Contract:
    if "annotator" not in rule:
        answer = Answer()
    requires, delta = rule.get("requires", {}), rule.get("delta", {})
    effects = requires.get("effects", {})
    readers = requires.get("audience", {}).get("contains", ())
    return Contract(
        position,
        rule.get("annotator"),
        needs_trust=answer.needs_trust or requires.get("trust") == "trusted",
        readers=frozenset(arguments[entry[1:]] if entry.startswith("$") else entry for entry in readers),
        prior=frozenset(effects.get("contains", ())),
        no_prior=frozenset(effects.get("excludes", ())),
        marks=tuple(requires.get("attention", ())),
        result=State(
            trusted=not answer.untrusted and delta.get("trust") != "suspicious",
            audience=frozenset(delta["audience"]) if "audience" in delta else None,
            effects=frozenset(rule.get("effects", ())),
        ),
    )
