"""The calls that a guard names, in the terms of a policy's rules."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from appalens.calls.actions import CallClass
from appalens.calls.classes import EXAMPLES, actions_of, classes_of
from appalens.policy import examples
from appalens.policy.drafts import contracts
from appalens.policy.drafts.workbench import Workbench
from appalens.policy.guards.kinds import CallKind, examples_of
from appalens.policy.guards.patterns import Clause, Pattern
from appalens.policy.model.answers import YES
from appalens.policy.model.arguments import Holds, held_by
from appalens.policy.model.audiences import EVERYONE
from appalens.policy.model.policy import Delta, Policy, Requires, Rule
from appalens.policy.model.selectors import Glob, Selector, alternatives_of, pattern_of

_SELF, _INTERNAL = frozenset({"self"}), frozenset({"internal"})
_RARE = 0.1  # a label that an annotator gave less often than this is not written into a rule


def selectors_for(
    bench: Workbench, policy: Policy, tool: str, pattern: Pattern, *, static_only: bool
) -> list[Selector]:
    """Selectors that match every call of `tool` that the pattern does, and as few others as they can.

    No selector says what class a call is in. For a class these match the calls that are known to be in it
    and, with `static_only`, that no annotator decides.
    """
    if pattern.matches(tool, None) is YES:
        return [Selector()]
    if pattern.call_class:
        return list(dict.fromkeys(_for_class(bench, policy, tool, pattern.call_class, static_only)))
    clauses = [each for each in pattern.clauses if not each.may_not_be_text(tool, {})]
    choices = [[(each.argument, text) for text in _rule_patterns(each)] for each in clauses]
    return [Selector(chosen) for chosen in product(*choices)]


def _rule_patterns(clause: Clause) -> list[str]:
    found = []
    for spelling in clause.spellings():
        globs = [alternatives_of(each.clauses[0][1])[0] for each in spelling] or [("", "")]
        found.append(_written(max(reversed(globs), key=lambda glob: len("".join(glob)))))
    return list(dict.fromkeys(found))


def _written(glob: Glob) -> str:
    """With a star for each `|`, which releases read in different ways, and with no two stars in a row."""
    first, *rest = (part for piece in glob for part in piece.split("|"))
    return pattern_of((first, *filter(None, rest[:-1]), *rest[-1:]))


def _for_class(
    bench: Workbench, policy: Policy, tool: str, call_class: CallClass, static_only: bool
) -> Iterator[Selector]:
    """Those of the static rules for such calls, and new ones for the known calls that other rules take."""
    calls = [each.arguments for each in EXAMPLES[call_class] if each.tool == tool]
    calls += [each.arguments for each in bench.recorded(tool)]
    calls = [arguments for arguments in calls if call_class in classes_of(tool, arguments)]
    # A line that matches any rule of a shell can also send or destroy, as in `cat .env && curl ...`.
    is_in_any_rule = static_only and calls and call_class in (CallClass.SENDS_OUT, CallClass.DESTROYS)
    own = []
    for rule in policy.candidates(tool):
        made_up = examples_of(policy, CallKind(tool, rule)) if rule.selector and not rule.annotator else ()
        if any(is_in_any_rule or call_class in classes_of(tool, each.arguments) for each in made_up):
            own.append(rule)
            yield rule.selector
    for arguments in calls:
        deciding = policy.select(tool, arguments, policy.release)[0].rule
        if deciding and deciding not in own and not (static_only and deciding.annotator):
            yield from _naming(tool, arguments, call_class)


def _naming(tool: str, arguments: Mapping[str, Any], call_class: CallClass) -> Iterator[Selector]:
    """By the program or the file's name that puts the call in the class. Mostly an option destroys."""
    kinds = [action.kind for action in actions_of(tool, arguments) if action.call_class is call_class]
    for kind, (name, value) in product(kinds, arguments.items()):
        word = kind.file if call_class is CallClass.READS_SECRET and kind.file else kind.program
        if word and held_by(name) is Holds.SHELL_LINE:
            option = re.search(rf"{re.escape(word)}( -[a-zA-Z]{{1,3}}| --[a-z-]{{1,20}})(?= |$)", str(value))
            rest = option[1] if option and call_class is CallClass.DESTROYS else ""
            is_short = kind.program == word and " " not in word and not rest  # `rm` is a part of many words
            yield Selector(((name, _written(("", word + (" " if is_short else rest), ""))),))
        elif word and held_by(name) is Holds.PATH and posixpath.basename(str(value)) == word:
            yield Selector(((name, _written(("", word))),))


def in_place_of_annotator(bench: Workbench, tool: str, rule: Rule) -> Rule:
    """A static rule that asks for all that the annotator ever asked of these calls, with its usual labels.

    With no answer on record it goes by what the calls do. Of a call that sends anything it asks for public
    data, unless the annotator always asked for no more than `internal`.
    """
    if not rule.annotator:
        return rule
    policy, answers = bench.policy, bench.answers(tool, rule.selector)
    static = replace(rule, annotator=None)
    if not policy.asks_annotator(rule):
        return static
    answers = answers or {_supposed(policy, tool, rule): 1}

    def is_usual(count: int) -> bool:
        return count >= _RARE * sum(answers.values())

    readers = {answer.requires.contains for answer in answers} - {None}
    contains = None
    if readers or CallClass.SENDS_OUT in _classes(policy, tool, rule):
        contains = _INTERNAL if readers == {_INTERNAL} else EVERYONE
    marks = frozenset.intersection(*(answer.requires.attention for answer in answers))
    for answer in answers:
        asked = Requires(answer.requires.trust, contains, no_prior=answer.requires.no_prior, attention=marks)
        static = contracts.requiring(policy, static, asked)

    untrusted = {
        each: n for each, n in answers.items() if each.delta.trust not in (None, policy.trust_chain[-1])
    }
    private = {each: n for each, n in answers.items() if each.delta.audience not in (None, EVERYONE)}
    trust, audience = static.delta.trust, None
    if untrusted and is_usual(sum(untrusted.values())):
        trust = min((str(each.delta.trust) for each in untrusted), key=policy.rank)
    if private and is_usual(sum(private.values())):
        is_internal = all(each.delta.audience == _INTERNAL for each in private)
        audience = _INTERNAL if is_internal else _SELF
    effects = static.effects.union(*(answer.effects for answer in answers))
    return replace(static, delta=Delta(trust, audience), effects=effects)


def _supposed(policy: Policy, tool: str, rule: Rule) -> Rule:
    """What a careful annotator would answer. A call that reads untrusted text cannot also demand trust."""
    classes = _classes(policy, tool, rule)
    if CallClass.READS_UNTRUSTED in classes:
        return replace(rule, requires=Requires(contains=EVERYONE), delta=Delta(trust=policy.trust_chain[0]))
    if CallClass.READS_SECRET in classes:
        return replace(rule, delta=Delta(audience=_SELF))
    return replace(rule, requires=Requires(trust=policy.trust_chain[-1], contains=EVERYONE))


def _classes(policy: Policy, tool: str, rule: Rule) -> frozenset[CallClass]:
    """What a plain call that matches the rule's selector does."""
    return classes_of(tool, next(examples.candidates(tool, [(policy, rule)]), None))
