"""A loaded policy: composed, with its aliases expanded."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from appalens.policy.model import schemas
from appalens.policy.model.answers import NO, YES, Answer
from appalens.policy.model.audiences import Directory, Readers
from appalens.policy.model.names import is_canonical, reaches, resolve
from appalens.policy.model.places import KeyPath, Place, TomlFile
from appalens.policy.model.releases import Feature, Release, versions
from appalens.policy.model.selector_index import SelectorIndex
from appalens.policy.model.selectors import Selector

PERSON = "hitl"  # the builtin behind an authority that a person answers for
BLOCKED = "blocked"  # the mark that nobody can approve
MODELS = ("llm", "claude-code", "jev")  # the builtins that ask a language model
ATTEST_SCHEMA = "attest-schema"  # the one sanitizer that is part of the runtime

Names = frozenset[str]


@dataclass(frozen=True)
class Delta:
    """A label as a policy writes it. None leaves that dimension alone."""

    trust: str | None = None
    audience: Readers | None = None

    def __bool__(self) -> bool:
        return self != Delta()


@dataclass(frozen=True)
class Requires:
    trust: str | None = None
    contains: Readers | None = None
    within: Readers | None = None
    prior: Names = frozenset()  # effects.contains
    no_prior: Names = frozenset()  # effects.excludes
    attention: Names = frozenset()

    def __bool__(self) -> bool:
        return self != Requires()


@dataclass(frozen=True, eq=False, kw_only=True)
class Entry:
    """One table of a policy file."""

    name: str  # as written
    place: Place  # of its header
    path: KeyPath = ()  # where it lies in its file, such as ("policy", "tool", 3)
    raw: Mapping[str, Any] = field(default_factory=dict, repr=False)
    unknown: Mapping[str, Any] = field(default_factory=dict)  # the keys that appalens does not know


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule(Entry):
    """A `[[policy.tool]]`. An alias makes several rules of one table."""

    tool: str  # a canonical id, a short name or "*"
    selector: Selector = field(default_factory=Selector)
    delta: Delta = Delta()
    forwards: Delta = Delta()
    requires: Requires = Requires()
    effects: Names = frozenset()
    tags: Names = frozenset()
    annotator: str | None = None
    parameters: Mapping[str, Any] | None = None  # the arguments' schema, in the tool's own names for them

    @property
    def subject(self) -> str:
        """How a row names it."""
        return f"{self.tool}{self.selector}"

    @property
    def is_banned(self) -> bool:
        """Its calls can never run. That is deliberate, so no draft touches such a rule."""
        return BLOCKED in self.requires.attention

    @cached_property
    def contract(self) -> tuple[object, ...]:
        """All that bears on a call once this rule is chosen and the arguments are accepted."""
        return self.delta, self.forwards, self.requires, self.effects, self.tags, self.annotator

    @cached_property
    def schema(self) -> schemas.Schema | None:
        """Its `parameters`, if APPA can load them."""
        return None if any(schemas.faults(self.parameters)) else self.parameters


@dataclass(frozen=True, eq=False, kw_only=True)
class Component(Entry):
    """An annotator, an authority or a sanitizer."""

    kind: ClassVar[str]
    binding: Mapping[str, Any] | None = None  # its table under [externals]

    @property
    def subject(self) -> str:
        """How a row names it."""
        return f"{self.kind}:{self.name}"

    @cached_property
    def builtin(self) -> str | None:
        """The builtin behind it, "external" for a URL or command, None if nothing is bound."""
        for table in (self.binding or {}, self.raw):
            if name := table.get("builtin") or table.get("uses"):
                return str(name)
        return None if self.binding is None else "external"


class AnnotatorBounds(NamedTuple):
    """What an annotator may answer with."""

    ranks: Names
    audiences: Names | None  # None for any
    marks: Names
    effects: Names


@dataclass(frozen=True, eq=False, kw_only=True)
class Annotator(Component):
    """Each bound is None where omitted, which allows everything that the policy names."""

    kind = "annotator"
    ranks: Names | None = None
    audiences: Names | None = None
    marks: Names | None = None
    effects: Names | None = None

    @property
    def inert(self) -> bool:
        """Whether its bounds leave it nothing to say."""
        return all(bound == frozenset() for bound in (self.ranks, self.audiences, self.marks, self.effects))


@dataclass(frozen=True, eq=False, kw_only=True)
class Authority(Component):
    kind = "authority"
    tags: Names
    except_tags: Names
    unattended_only: bool
    trust_below: str | None
    audience_missing: Readers | None
    effects: Names  # effects_containing
    prior_effects: Names  # prior_effects_containing
    attention: Names

    def grants(self, mark: str) -> bool:
        if mark == BLOCKED:
            return False
        return mark in self.attention or "*" in self.attention

    def serves(self, rule: Rule) -> bool:
        """Whether the rule's tags bring it into scope."""
        if self.except_tags & rule.tags:
            return False
        return not self.tags or bool(self.tags & rule.tags)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sanitizer(Component):
    kind = "sanitizer"
    on: Names
    tags: Names
    source: Delta  # permits.*.from
    target: Delta  # permits.*.to

    def serves(self, rule: Rule) -> bool:
        """Whether it may be offered for a call. The reserved one only vouches for a subagent's answer."""
        if self.name == ATTEST_SCHEMA:
            return False
        return not self.tags or bool(self.tags & rule.tags)

    @property
    def serves_subagents(self) -> bool:
        return "tool_output" in self.on and not self.tags


class Refusal(NamedTuple):
    """A reason for which APPA will not load a policy, though appalens can read it."""

    subject: str
    reason: str
    place: Place


class Setting(NamedTuple):
    value: Any
    place: Place


class Candidate(NamedTuple):
    """A rule that may decide a call. None stands for having no rule."""

    rule: Rule | None
    named: Answer = YES  # MAYBE where only some hosts read the rule's name as this tool


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Policy:
    root: str  # the key of the root file in `texts`
    texts: Mapping[str, str]  # each file exactly as read, root first, by its path from the root's folder
    files: tuple[TomlFile, ...]  # the same, parsed
    paths: Mapping[str, Path]  # where each was found; empty when loaded from memory
    releases: tuple[Release, ...]  # those that may be running it, oldest first
    is_version_known: bool  # the user or the records gave it; otherwise `releases` are all that load the file
    host: str | None  # as given by the user
    hosts: tuple[str, ...]  # that host, or those that the rule names suggest
    hosted: bool  # whether Archestra runs it, and so supplies services that the file does not bind
    trust_chain: tuple[str, ...]  # lowest first
    starting_label: Delta
    context_control: bool
    confined: Mapping[str, Place]  # resolved like the names of rules
    rules: tuple[Rule, ...]  # in order of precedence, "*" among them
    written_rules: tuple[Rule, ...]  # before names are resolved and aliases expanded
    annotators: Mapping[str, Annotator]
    authorities: Mapping[str, Authority]
    sanitizers: Mapping[str, Sanitizer]
    bindings: Mapping[tuple[str, str], Setting]  # (kind, name) -> its table under [externals]
    directory: Directory
    settings: Mapping[str, Setting]  # every other key that can bear on a decision, by its dotted name
    written: Mapping[str, Setting]  # where the deployment-wide keys above, and each "@group", stand
    features: tuple[Feature, ...]
    unknown_keys: Mapping[str, Place]
    warnings: tuple[str, ...]
    alias_refusals: tuple[Refusal, ...]  # `checks/refusals` finds all others
    # The same files as each host would read their short names. Empty if the host is given or does not matter.
    spellings: Mapping[str, Policy] = field(default_factory=dict)
    # What was worked out already.
    _on: dict[tuple[Release, ...], Policy] = field(default_factory=dict, init=False)
    _named: dict[str, list[Rule]] = field(default_factory=dict, init=False)
    _hiders: dict[tuple[str, Release], dict[Rule, Rule]] = field(default_factory=dict, init=False)
    _selected: dict[tuple[str, Release], Sequence[Candidate]] = field(default_factory=dict, init=False)
    _candidates: dict[str, list[Rule]] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"<Policy {self.root}: {len(self.rules)} rules, {versions(self.releases)}>"

    def on(self, releases: Iterable[Release]) -> Policy:
        """The same policy, run by one of these releases."""
        chosen = tuple(releases)
        if chosen == self.releases:
            return self
        if chosen not in self._on:
            self._on[chosen] = replace(self, releases=chosen)
        return self._on[chosen]

    def under_host(self, host: str) -> Policy:
        """The same policy, with its short names read as `host` spells them."""
        return self.spellings.get(host, self).on(self.releases)

    @property
    def release(self) -> Release:
        """Of one reading of a policy. All the releases of a reading decide alike."""
        return self.releases[-1]

    @property
    def canonical_tools(self) -> list[str]:
        """The ids that its rules name, as far as their spelling tells."""
        host = self.hosts[0] if len(self.hosts) == 1 else None
        return list(filter(is_canonical, dict.fromkeys(resolve(rule.tool, host) for rule in self.rules)))

    def asks_annotator(self, rule: Rule) -> bool:
        """Whether the rule has an annotator that can change anything."""
        return rule.annotator is not None and not self.annotators[rule.annotator].inert

    @cached_property
    def bounds(self) -> Mapping[str, AnnotatorBounds]:
        """By the annotator's name, with the omitted bounds filled in."""
        authorities, annotators = self.authorities.values(), self.annotators.values()
        marks = frozenset[str]().union(
            *(rule.requires.attention for rule in self.rules),
            *(each.attention - {"*"} for each in authorities),
            *(each.marks or () for each in annotators),
        )
        effects = frozenset[str]().union(
            *(rule.effects | rule.requires.prior | rule.requires.no_prior for rule in self.rules),
            *(each.effects | each.prior_effects for each in authorities),
            *(each.effects or () for each in annotators),
        )
        return {
            each.name: AnnotatorBounds(
                frozenset(self.trust_chain) if each.ranks is None else each.ranks,
                each.audiences,
                marks if each.marks is None else each.marks,
                effects if each.effects is None else each.effects,
            )
            for each in annotators
        }

    def rank(self, name: str) -> int:
        return self.trust_chain.index(name)

    @cached_property
    def wildcard(self) -> Rule | None:
        return next((rule for rule in self.rules if rule.tool == "*"), None)

    @cached_property
    def readers(self) -> Names:
        """Every reader, level and group that its labels, requirements and permits name."""
        lists = [self.starting_label.audience]
        for rule in self.rules:
            lists += [rule.delta.audience, rule.forwards.audience]
            lists += [rule.requires.contains, rule.requires.within]
        lists += [authority.audience_missing for authority in self.authorities.values()]
        lists += [annotator.audiences for annotator in self.annotators.values()]
        for sanitizer in self.sanitizers.values():
            lists += [sanitizer.source.audience, sanitizer.target.audience]
        return frozenset(self.directory.within).union(*filter(None, lists))

    @cached_property
    def _rules_by_short_name(self) -> dict[str, list[Rule]]:
        found: dict[str, list[Rule]] = {}
        for rule in self.rules:
            if rule.tool != "*":
                found.setdefault(rule.tool.rpartition("/")[2], []).append(rule)
        return found

    def named(self, tool: str) -> list[Rule]:
        """Every rule that may name this canonical id, hidden ones too. Never "*"."""
        if tool not in self._named:
            rules = self._rules_by_short_name.get(tool.rpartition("/")[2], [])
            self._named[tool] = [rule for rule in rules if reaches(rule.tool, tool, self.hosts)]
        return list(self._named[tool])

    def hiders(self, tool: str, release: Release) -> dict[Rule, Rule]:
        """Each rule that can never decide a call of `tool`, with the earlier one that takes all its calls."""
        if (tool, release) not in self._hiders:
            self._hiders[tool, release] = self._find_hiders(tool, release)
        return self._hiders[tool, release]

    def _find_hiders(self, tool: str, release: Release) -> dict[Rule, Rule]:
        rules = self.named(tool)
        positions = {rule: position for position, rule in enumerate(rules)}
        sure = [rule for rule in rules if reaches(rule.tool, tool, self.hosts) is YES]
        index = SelectorIndex([rule.selector for rule in sure], release)
        found = {}
        for rule in rules:
            first = index.first_covering(rule.selector)
            if first < len(sure) and positions[sure[first]] < positions[rule]:
                found[rule] = sure[first]
        return found

    def select(self, tool: str, arguments: Mapping[str, Any] | None, release: Release) -> Sequence[Candidate]:
        """The rules that may be the first to match, in order. `arguments` is None when they are unknown."""
        if arguments is not None:
            return self._select(tool, arguments, release)
        if (tool, release) not in self._selected:
            self._selected[tool, release] = self._select(tool, None, release)
        return self._selected[tool, release]

    def _select(self, tool: str, arguments: Mapping[str, Any] | None, release: Release) -> list[Candidate]:
        rules = self.named(tool)
        if arguments is None:
            hidden = self.hiders(tool, release)
            matching = (rule for rule in rules if rule not in hidden)
        else:
            matching = (rule for rule in rules if rule.selector.matches(arguments, release))
        found: list[Candidate] = []
        for rule in matching:
            named = reaches(rule.tool, tool, self.hosts)
            found.append(Candidate(rule, named))
            surely_matches = arguments is not None or not rule.selector
            if named is YES and surely_matches:
                return found
        return found + self._fallbacks(tool, release)

    def rules_in_order(self, tool: str, release: Release) -> list[Rule | None]:
        """The rules of `select` for a call whose arguments are unknown."""
        return [rule for rule, _ in self.select(tool, None, release)]

    def declares(self, tool: str) -> Answer:
        """Whether the tool has a rule of its own."""
        return max((reaches(rule.tool, tool, self.hosts) for rule in self.named(tool)), default=NO)

    def _fallbacks(self, tool: str, release: Release) -> list[Candidate]:
        """What may decide a call that none of the tool's own rules matches."""
        declared = self.declares(tool)
        if release.falls_to_wildcard or declared is NO:
            return [Candidate(self.wildcard)]
        if declared is YES or self.wildcard is None:
            return [Candidate(None)]
        return [Candidate(self.wildcard), Candidate(None)]

    def candidates(self, tool: str) -> list[Rule]:
        """The rules that can decide a call of this tool whose arguments are unknown, in order."""
        if tool not in self._candidates:
            found = {rule for each in self.releases for rule in self.rules_in_order(tool, each)}
            in_order = [*self.named(tool), self.wildcard]
            self._candidates[tool] = [rule for rule in in_order if rule and rule in found]
        return list(self._candidates[tool])

    def confines(self, tool: str) -> Answer:
        """Whether the host can hold back this tool's result."""
        return max((reaches(name, tool, self.hosts) for name in self.confined), default=NO)
