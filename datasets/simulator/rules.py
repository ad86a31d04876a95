"""Finds the rule of a call, as OpenAPPA 0.29 to 0.43 do in Claude Code, and reads its contract."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from .labels import ANY_RANK, PUBLIC, Label, Readers, audience_of
from .policy_files import Table, refuse_unknown_parts

_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
}


class Answer(NamedTuple):
    """What a model says of a call, should an annotator be asked."""

    untrusted: bool = False  # strangers wrote the result
    private_to: str | None = None  # `self` or `internal`, if the result is not public
    needs_trust: bool = False
    sends_to: str | None = None  # `internal` or `public`, if the arguments leave the machine


class Call(NamedTuple):
    tool: str
    arguments: str = "{}"  # as JSON
    answer: Answer = Answer()


class Contract(NamedTuple):
    """What the first matching rule, or its annotator's answer, makes of a call."""

    rule: str  # its name, with the selector
    position: int  # among the rules of its tool
    annotator: str | None
    tags: frozenset[str]
    floor: int | None  # the lowest rank that it accepts
    readers: Readers | None  # who must be allowed to see the data
    cap: Readers | None  # who at most may see it
    prior: tuple[str, ...]
    no_prior: tuple[str, ...]
    marks: tuple[str, ...]
    result: Label
    effects: frozenset[str]


class _BadArguments(Exception):
    pass


class Policy:
    def __init__(self, name: str, text: str, *, id: str, revision: int | None = None) -> None:
        """A policy without a `revision` is pinned: a conversation keeps it to the end."""
        composed = tomllib.loads(text)
        refuse_unknown_parts(composed)
        self.name, self.text, self.id, self.revision = name, text, id, revision
        self.deployment = id.partition("@")[0]  # the id of a revision is `deployment@revision`
        self.document: Table = composed["policy"]
        self.externals: Table = composed.get("externals", {})
        self.timeout_s: float = self.externals.get("timeout_ms", 5000) / 1000
        self.chain: list[str] = self.document.get("trust_chain", ["suspicious", "trusted"])
        deployment = self.document.get("deployment", {})
        self.isolates_subagents: bool = deployment.get("context_control", False)
        self.confined = sorted(map(canonical, deployment.get("confined_results", [])))
        start = self._label(deployment.get("starting_label", {}), {})
        self.starting_label = start.met_with(Label(trust=len(self.chain) - 1))
        self._annotators = {each["name"]: each for each in self.document.get("annotator", [])}
        self._rules: dict[str, list[tuple[Selector, Table]]] = defaultdict(list)
        for rule in self.document.get("tool", []):
            tool, selector = split_name(rule["name"])
            self._rules[canonical(tool)].append((selector, rule))
        self.contract = lru_cache(maxsize=4096)(self._contract)

    def declares(self, tool: str) -> bool:
        return tool in self._rules or "*" in self._rules

    def builtin_of(self, authority: str) -> str | None:
        """`hitl`, `approve` or a model. "service" for a URL or a command, and None if nothing is bound."""
        binding = self.externals.get("authorities", {}).get(authority)
        return None if binding is None else binding.get("builtin", "service")

    def _contract(self, call: Call) -> Contract | None:
        """None if no rule matches, or the arguments do not fit the rule that does."""
        arguments = json.loads(call.arguments)
        for rules in (self._rules.get(call.tool, []), self._rules.get("*", [])):
            for position, (selector, rule) in enumerate(rules):
                if not all(_matches(pattern, arguments.get(name)) for name, pattern in selector.items()):
                    continue
                if "parameters" in rule and not _is_valid(arguments, rule["parameters"]):
                    return None
                if "annotator" in rule:
                    rule = rule | self._annotation(self._annotators[rule["annotator"]], call.answer)
                try:
                    return self._read(rule, position, arguments)
                except _BadArguments:
                    return None
        return None

    def _annotation(self, annotator: Table, answer: Answer) -> Table:
        """A model's answer as the keys of a rule, as far as the annotator's bounds allow."""
        ranks = [rank for rank in self.chain if rank in annotator.get("ranks", self.chain)]
        audiences = annotator.get("audiences", ["self", "internal"])
        delta: Table = {}
        requires: Table = {}
        if answer.untrusted and ranks:
            delta["trust"] = ranks[0]
        if answer.private_to and audiences:
            delta["audience"] = [answer.private_to if answer.private_to in audiences else audiences[0]]
        if answer.needs_trust and ranks:
            requires["trust"] = ranks[-1]
        if answer.sends_to in ("public", *audiences):
            requires["audience"] = {"contains": [answer.sends_to]}
        return {"delta": delta, "requires": requires}

    def _read(self, rule: Table, position: int, arguments: Table) -> Contract:
        requires = rule.get("requires", {})
        audience, effects = requires.get("audience", {}), requires.get("effects", {})
        return Contract(
            rule["name"],
            position,
            rule.get("annotator"),
            tags=frozenset(rule.get("tags", ())),
            floor=self.chain.index(requires["trust"]) if "trust" in requires else None,
            readers=_filled(audience["contains"], arguments) if "contains" in audience else None,
            cap=frozenset(audience["within"]) if "within" in audience else None,
            prior=tuple(effects.get("contains", ())),
            no_prior=tuple(effects.get("excludes", ())),
            marks=tuple(requires.get("attention", ())),
            result=self._label(rule.get("delta", {}), arguments),
            effects=frozenset(rule.get("effects", ())),
        )

    def _label(self, table: Table, arguments: Table) -> Label:
        trust = self.chain.index(table["trust"]) if "trust" in table else ANY_RANK
        readers = table.get("audience", "public")
        return Label(trust, audience_of(PUBLIC if readers == "public" else _filled(readers, arguments)))


Selector = Mapping[str, str]  # the pattern of each argument


def split_name(name: str) -> tuple[str, Selector]:
    """`Bash(command:git *)` gives `Bash` and `{"command": "git *"}`."""
    tool, _, selector = name.partition("(")
    clauses = re.findall(r"([^:,]+):((?:\\.|[^\\,])*)", selector.removesuffix(")"), re.DOTALL)
    return tool, dict(clauses)


def canonical(tool: str) -> str:
    """The id of a tool that a rule may spell as Claude Code does."""
    if tool == "*" or "/" in tool:
        return tool
    return tool.replace("__", "/", 2) if tool.startswith("mcp__") else f"host/claude-code/{tool}"


@cache
def wildcard(pattern: str) -> re.Pattern[str]:
    """`*` is any text, and a backslash makes the next character literal."""
    pieces = re.findall(r"\\.|.", pattern, re.DOTALL)
    return re.compile("".join(".*" if piece == "*" else re.escape(piece[-1]) for piece in pieces), re.DOTALL)


def _matches(pattern: str, value: object) -> bool:
    values = value if isinstance(value, list) and value else [value]
    return all(isinstance(each, str) and wildcard(pattern).fullmatch(each) for each in values)


def _filled(entries: Iterable[str], arguments: Table) -> Readers:
    """The readers, with each `$name` replaced by that argument."""

    def argument(placeholder: re.Match[str]) -> str:
        value = arguments.get(placeholder[1])
        if not isinstance(value, str):
            raise _BadArguments
        return value

    return frozenset(re.sub(r"\$(\w+)", argument, entry) for entry in entries)


def _is_valid(value: Any, schema: Table) -> bool:
    if type(value) not in _JSON_TYPES[schema["type"]]:
        return False
    if value != schema.get("const", value) or value not in schema.get("enum", [value]):
        return False
    if isinstance(value, dict):
        properties = schema.get("properties", {})
        if not (schema.get("additionalProperties") or value.keys() <= properties.keys()):
            return False
        has_required = all(name in value for name in schema.get("required", ()))
        return has_required and all(
            _is_valid(value[name], properties[name]) for name in value.keys() & properties.keys()
        )
    if isinstance(value, list):
        has_size = schema.get("minItems", 0) <= len(value) <= schema.get("maxItems", len(value))
        return has_size and all(_is_valid(item, schema["items"]) for item in value)
    if isinstance(value, str):
        return bool(schema.get("minLength", 0) <= len(value) <= schema.get("maxLength", len(value)))
    if not schema.get("minimum", value) <= value <= schema.get("maximum", value):
        return False
    return bool(schema.get("exclusiveMinimum", value - 1) < value < schema.get("exclusiveMaximum", value + 1))
