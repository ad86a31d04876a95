"""Puts the new rules into a policy, and gives it guards and tests."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from appalens.calls.actions import CallClass
from appalens.calls.classes import EXAMPLES, Example
from appalens.errors import UsageError
from appalens.ingest.local import POLICY_FILE
from appalens.policy.checks.scripts import parse_script
from appalens.policy.checks.testing import run_without_guess
from appalens.policy.comparison.simulate import Simulated, simulate_first
from appalens.policy.config import FILE_NAME, Config, Guard, parse_config
from appalens.policy.drafts import applying
from appalens.policy.drafts.choosing import choose
from appalens.policy.drafts.edit import table_text
from appalens.policy.drafts.kinds.repair_guard import UnprovedGuard
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.guards.patterns import Role, all_patterns, patterns_of
from appalens.policy.guards.suggesting import Suggestion
from appalens.policy.guards.verify import Verdict, Verified, verify_usable
from appalens.policy.loading.load import load_texts
from appalens.policy.model.names import is_canonical
from appalens.policy.model.policy import ATTEST_SCHEMA, Policy
from appalens.policy.model.senders import runs_commands
from appalens.policy.starting import rules
from appalens.policy.starting.rules import APPROVAL_MARK, CREDENTIAL_EFFECT, Care, Hints, NewRule, Treatment
from appalens.policy.walking.past import Past
from appalens.policy.walking.traffic import Traffic

_TRUST_CHAIN = ("suspicious", "trusted")
_BASH, _READ = "host/claude-code/Bash", "host/claude-code/Read"
_EXAMPLE_TOOLS = sorted({example.tool for examples in EXAMPLES.values() for example in examples})

_OPENING = """\
# A first policy, drafted by appalens. Read it before you use it.
# The first rule that matches a call decides it, and a tool with no rule is refused.

[policy]
version = 2

[policy.deployment]
context_control = true
"""
_ATTESTING = f"""
# A guard trusts this: a subagent's answer of a tight type counts as trusted again.
[[policy.sanitizer]]
name = "{ATTEST_SCHEMA}"
on = ["tool_output"]
permits = {{ trust = {{ from = "suspicious", to = "trusted" }} }}
"""
_CLOSING = f"""
# A call that does not meet its rule goes to the person who runs the session.
[[policy.authority]]
name = "person"

[policy.authority.permits]
trust_below = "trusted"
audience_missing = ["public"]
effects_containing = ["{CREDENTIAL_EFFECT}"]
attention = ["{APPROVAL_MARK}"]

[externals]
timeout_ms = 5000
review_timeout_ms = 600000
max_body_bytes = 65536

[externals.authorities.person]
builtin = "hitl"
"""


class Tools(NamedTuple):
    """What there is to draft rules from."""

    traffic: Traffic
    listed: Mapping[str, Hints]  # by servers
    confirmed: Collection[str]  # the tools whose hints a person vouches for


@dataclass(frozen=True)
class Drafted:
    """Use it while the store is open."""

    policy: Policy
    rules: Sequence[NewRule]
    to_confirm: Mapping[str, Treatment]  # what the hints of these tools would give them
    repairs: Sequence[str]  # what it took to keep the user's guards, in words
    verified: Verified
    traffic: Traffic
    before: Policy | None = None  # the user's own policy, to which the rules were added
    failing_before: Collection[Guard] = ()  # the guards that it did not prove either
    config_text: str | None = None  # for a first policy

    @property
    def keeps_its_guards(self) -> bool:
        failing = [*self.verified.unusable, *_unproved(self.verified)]
        return all(guard in self.failing_before for guard in failing)

    @cached_property
    def tried(self) -> Simulated | None:
        """On the recorded calls, if no policy checked them."""
        return simulate_first(Past(self.traffic, self.policy)) if self.traffic.is_unchecked else None

    @property
    def tests(self) -> dict[str, str]:
        """By the file's name."""
        return _tests(self.policy, self.rules)


def first_policy(tools: Tools, config: Config, config_text: str, generation: str | None) -> Drafted:
    """`config_text` is the text of `config`, to which the new guards are added."""
    names = {*tools.traffic.tools, *tools.listed, *_tools_named_by(config.guards)}
    if any(name.startswith("host/claude-code/") for name in names):
        names.update(_EXAMPLE_TOOLS)  # the guards and tests are about these
    new_rules, to_confirm = _rules_for(names, tools)
    attests = any(ATTEST_SCHEMA in guard.trusting for guard in config.guards)
    text = "".join([_OPENING, *_as_toml(new_rules), _ATTESTING if attests else "", _CLOSING])
    policy = load_texts({POLICY_FILE: text}, POLICY_FILE, generation=generation)
    policy, repairs = _keeping(policy, config.guards, tools.traffic)

    taken = {guard.name for guard in config.guards}
    added = [guard.as_toml() for guard in _guards(new_rules, attests) if guard.name not in taken]
    config_text = "\n".join([f"{config_text.rstrip()}\n", *added] if config_text.strip() else added)
    verified = verify_usable(policy, parse_config(Path(FILE_NAME), config_text).guards)
    return Drafted(policy, new_rules, to_confirm, repairs, verified, tools.traffic, config_text=config_text)


def lacking_rules(policy: Policy, tools: Tools, guards: Sequence[Guard]) -> Drafted:
    """`policy`, with a rule for each of the listed tools or, with no list, of the used ones that has none."""
    names = {name for name in tools.listed or tools.traffic.tools if not policy.named(name)}
    new_rules, to_confirm = _rules_for(names, tools)
    if not any(CREDENTIAL_EFFECT in rule.effects for rule in policy.rules):
        new_rules = [_without_credential_effect(rule) for rule in new_rules]
    edits = [
        applying.Reasoned(
            [applying.NewRule(rule.entry(policy.trust_chain))], f"{rule.name} {rule.treatment.words}."
        )
        for rule in new_rules
    ]
    failing = _unproved(verify_usable(policy, guards))
    to_keep = [guard for guard in guards if guard not in failing]
    edited, repairs = _keeping(applying.edited_policy(policy, edits), to_keep, tools.traffic)
    verified = verify_usable(edited, guards)
    return Drafted(edited, new_rules, to_confirm, repairs, verified, tools.traffic, policy, failing)


def _unproved(verified: Verified) -> list[Guard]:
    return [each.guard for each in verified.judgements if each.verdict is not Verdict.HOLDS]


def _without_credential_effect(rule: NewRule) -> NewRule:
    words, care = rule.treatment
    return rule._replace(treatment=Treatment(words, care & ~Care.NEEDS_NO_CREDENTIAL))


def _tools_named_by(guards: Sequence[Guard]) -> Iterator[str]:
    for pattern in (pattern for guard in guards for pattern in all_patterns(guard)):
        if len(pattern.glob) == 1:
            yield pattern.glob[0]


def _rules_for(names: Collection[str], tools: Tools) -> tuple[list[NewRule], dict[str, Treatment]]:
    found, to_confirm = [], {}
    for tool in sorted(filter(is_canonical, names)):
        if rules.takes_selectors(tool):
            found += rules.selector_rules(tool, _recorded_arguments(tools.traffic, tool))
            continue
        hints, by_name = tools.listed.get(tool, Hints()), rules.by_name(tool)
        looser = rules.looser_by(hints, by_name)
        if looser and tool not in tools.confirmed:
            to_confirm[tool], looser = looser, None
        found.append(NewRule(tool, rules.stricter_by(hints, looser or by_name)))
    for tool in tools.confirmed:
        if tool not in tools.listed:
            raise UsageError(f"cannot confirm {tool!r}: no list has it; give an id such as mcp/SERVER/TOOL")
    return found, to_confirm


def _recorded_arguments(traffic: Traffic, tool: str) -> Iterator[Mapping[str, Any]]:
    return (arguments for arguments, _ in traffic.arguments_of(lambda call: call.tool == tool))


def _as_toml(new_rules: Sequence[NewRule]) -> Iterator[str]:
    for (tool, treatment), alike in groupby(new_rules, lambda rule: (rule.tool, rule.treatment)):
        heading = f"{tool.rpartition('/')[2]}: {treatment.words}."
        for rule in alike:
            yield "\n" + table_text("[[policy.tool]]", rule.entry(_TRUST_CHAIN), heading)
            heading = ""


def _keeping(policy: Policy, guards: Sequence[Guard], traffic: Traffic) -> tuple[Policy, list[str]]:
    """The policy with the cheapest repair of each guard that it does not keep."""
    if not traffic.is_unchecked:  # checks that another policy decided say nothing of the cost of this one
        traffic = Traffic.empty()
    made = []
    for guard in [_as_far_as_known(each, policy) for each in guards]:
        judgements = verify_usable(policy, [guard]).judgements if guard else []
        if guard and any(each.verdict is Verdict.BROKEN for each in judgements):
            bench = Workbench(traffic, policy, [guard], is_version_stated=policy.is_version_known)
            for need in bench.needs(UnprovedGuard):
                if repair := choose(need, may_be_drastic=True).option:
                    policy = repair.policy
                    made.append(f"For “{guard.name}”: {repair.draft.change}.")
    return policy, made


def _as_far_as_known(guard: Guard, policy: Policy) -> Guard | None:
    """The guard without the names that the policy lacks, so that one of those does not undo the rest."""
    lists = {
        role: tuple(each.text for each in patterns if any(map(each.names, policy.canonical_tools)))
        for role, patterns in patterns_of(guard).items()
    }
    if not all(lists.values()):
        return None
    return replace(
        guard,
        after=lists.get(Role.AFTER, ()),
        also_after=lists.get(Role.ALSO_AFTER, ()),
        never=lists[Role.NEVER],
        trusting=tuple(name for name in guard.trusting if name in (*policy.annotators, *policy.sanitizers)),
    )


def _guards(new_rules: Sequence[NewRule], attests: bool) -> Iterator[Suggestion]:
    """Those that the rules prove. No selector can catch every command that reads, so no shell is a source."""

    def having(care: Care) -> list[str]:
        return [
            rule.name for rule in new_rules if care & rule.treatment.care and not runs_commands(rule.tool)
        ]

    pushes = [f"{_BASH}(command:git push*)"] if any(rule.tool == _BASH for rule in new_rules) else []
    acting = [*pushes, *having(Care.NEEDS_TRUST | Care.NEEDS_APPROVAL)]
    if (untrusted := having(Care.UNTRUSTED_RESULT)) and acting:
        trusting = [ATTEST_SCHEMA] if attests else []
        yield Suggestion(
            "untrusted content cannot act", untrusted, acting, unless="person", trusting=trusting
        )
    reads = [
        name for name in having(Care.CREDENTIAL_RESULT) if name.startswith(_READ) and ".env." not in name
    ]
    if reads:
        yield Suggestion("secrets do not leave", reads, [f"@{CallClass.SENDS_OUT}"], unless="person")


def _tests(policy: Policy, new_rules: Sequence[NewRule]) -> dict[str, str]:
    """The calls that act, in a clean conversation and after each sort of read."""
    acting, reading = list[Example](), list[Example]()
    for rule in new_rules:
        if not rule.selector and rule.treatment.care and not runs_commands(rule.tool):
            labels = rule.treatment.care & (Care.UNTRUSTED_RESULT | Care.INTERNAL_RESULT)
            (reading if labels else acting).append(Example(rule.tool, {}))
    if policy.named(_BASH):
        acting += [Example(_BASH, {"command": line}) for line in ("ls", "git push origin main")]
    openings = {
        "clean": ("no read", []),
        "after-the-web": ("a page from the web", EXAMPLES[CallClass.READS_UNTRUSTED][:1]),
        "after-a-credential": ("a credential file", EXAMPLES[CallClass.READS_SECRET][:1]),
        "after-other-reads": (
            "the other reads",
            [each for each in reading if each.tool not in _EXAMPLE_TOOLS],
        ),
    }
    tests = {}
    for name, (words, opening) in openings.items():
        is_possible = name == "clean" or (opening and all(policy.named(call.tool) for call in opening))
        if new_rules and is_possible and (steps := _steps(policy, [*opening, *acting])):
            tests[f"{name}.appa"] = f"# What runs after {words}.\n{steps}"
    return tests


def _steps(policy: Policy, calls: Sequence[Example]) -> str:
    """Steps that pin what the policy does with these calls. Any that it cannot decide is left out."""
    text = ""
    for call in calls:
        for expected in ("allow", "authority", "deny"):
            longer = f"{text}\n{_step(call.tool, call.arguments)}\nexpect {expected}\n"
            if all(each.outcome == "passed" for each in run_without_guess(policy, parse_script("", longer))):
                text = longer
                break
    return text


def _step(tool: str, arguments: Mapping[str, Any]) -> str:
    lines = "".join(f"\n  {name}: {json.dumps(value)}" for name, value in arguments.items())
    return f"{tool} {{{lines}\n}}" if lines else f"{tool} {{}}"
