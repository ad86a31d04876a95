"""What a rule says, as keys of its table, and the small changes that several kinds of draft make to that."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from appalens.english import listed
from appalens.policy.drafts.applying import NewRule, RuleChange
from appalens.policy.drafts.edit import Keys, literal, with_value
from appalens.policy.evaluation.decisions import Gap
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.model.audiences import EVERYONE, Readers, placeholders
from appalens.policy.model.policy import BLOCKED, Names, Policy, Requires, Rule
from appalens.policy.model.selectors import Selector

BAN = Requires(attention=frozenset({BLOCKED}))

_RUNS_WITHOUT = {
    "trust_floor": "after any untrusted content",
    "includes": "after any private data",
    "cap": "however wide the audience is",
    "prior": "without the step that had to come first",
    "no_prior": "after the step that was to rule it out",
    "attention": "without that approval",
}


def values_of(rule: Rule) -> dict[Keys, Any]:
    """Each key that bears on a call, with its value as TOML has it. None where the rule lacks it."""
    requires = rule.requires
    values: dict[Keys, str | Names | None] = {
        ("annotator",): rule.annotator,
        ("requires", "trust"): requires.trust,
        ("requires", "audience", "contains"): requires.contains,
        ("requires", "audience", "within"): requires.within,
        ("requires", "effects", "contains"): requires.prior,
        ("requires", "effects", "excludes"): requires.no_prior,
        ("requires", "attention"): requires.attention,
        ("delta", "trust"): rule.delta.trust,
        ("delta", "audience"): rule.delta.audience,
        ("forwards", "trust"): rule.forwards.trust,
        ("forwards", "audience"): rule.forwards.audience,
        ("effects",): rule.effects,
        ("tags",): rule.tags,
    }
    return {
        keys: (value if isinstance(value, str) else sorted(value or ())) or None
        for keys, value in values.items()
    }


def changes(old: Rule, new: Rule) -> list[RuleChange]:
    """The edits that make the table of `old` say what `new` says."""
    before = values_of(old)
    found = [RuleChange(old, keys, value) for keys, value in values_of(new).items() if value != before[keys]]
    if old.annotator and not new.annotator and not new.delta and "delta" not in old.raw:
        found.append(RuleChange(old, ("delta",), {}))
    return found


def entry_of(tool: str, rule: Rule) -> dict[str, Any]:
    """The table of a new rule for `tool`, which says what `rule` says."""
    entry: dict[str, Any] = {"name": f"{tool}{rule.selector}"}
    for keys, value in values_of(rule).items():
        if value is not None:
            entry = with_value(entry, keys, value)
    if not rule.annotator:
        entry.setdefault("delta", {})
    elif "description" in rule.raw:
        entry["description"] = rule.raw["description"]
    if rule.parameters is not None:
        entry["parameters"] = rule.parameters
    if "recorder" in rule.raw:
        entry["recorder"] = rule.raw["recorder"]
    return entry


def in_words(rule: Rule) -> str:
    """What a static rule says, as TOML on one line."""
    return literal({key: value for key, value in entry_of("", rule).items() if key != "name"})


def exception(tool: str, rule: Rule, selector: Selector, instead: Rule) -> NewRule:
    """A rule right above `rule`, which takes the calls that match `selector` and says what `instead` says."""
    return NewRule(entry_of(tool, replace(instead, selector=selector)), above=rule)


def general_rule(policy: Policy, tool: str) -> Rule | None:
    """The tool's static rule with no selector. Calls that someone singled out get no exception."""
    rules = policy.candidates(tool)
    return next((rule for rule in rules if not (rule.selector or rule.annotator or rule.is_banned)), None)


def requiring(policy: Policy, rule: Rule, more: Requires) -> Rule:
    """The rule with further requirements. A list of readers that it has gives way only to `public`."""
    own = rule.requires
    requires = replace(
        own,
        trust=max(filter(None, [more.trust, own.trust]), key=policy.rank, default=None),
        contains=EVERYONE if more.contains == EVERYONE else own.contains or more.contains,
        prior=own.prior | more.prior,
        no_prior=own.no_prior | more.no_prior,
        attention=own.attention | more.attention,
    )
    return replace(rule, requires=requires)


def banned(policy: Policy, rule: Rule) -> Rule:
    """A deleted rule would leave its calls to a later one. No mark can stand beside an annotator."""
    return requiring(policy, replace(rule, annotator=None), BAN)


def without(rule: Rule, gaps: Sequence[Gap]) -> Rule:
    """The rule without the requirements that raised these gaps."""
    requires = rule.requires
    for gap in gaps:
        if gap.kind == "trust_floor":
            requires = replace(requires, trust=None)
        elif gap.kind == "includes":
            requires = replace(requires, contains=None)
        elif gap.kind == "cap":
            requires = replace(requires, within=None)
        else:
            requires = replace(requires, **{gap.kind: getattr(requires, gap.kind) - gap.need})
    return replace(rule, requires=requires)


def runs_without(gaps: Sequence[Gap]) -> str:
    """What it means to drop the requirements behind these gaps."""
    return f"It then runs {listed(dict.fromkeys(_RUNS_WITHOUT[gap.kind] for gap in gaps))}."


def raised_by(evaluator: Evaluator, source: Rule, gaps: Sequence[Gap]) -> Iterator[Gap]:
    """Those of the gaps that a result under this rule may raise."""
    result = evaluator.lattice.result(source)
    for gap in gaps:
        if gap.kind in ("trust_floor", "includes", "no_prior") and evaluator.unmet(
            gap.kind, gap.need, result
        ):
            yield gap


def relabelled(evaluator: Evaluator, source: Rule, gaps: Sequence[Gap]) -> Rule | None:
    """A static rule, with the least change that stops its results raising the gaps. None if they do not."""
    if source.annotator or source.is_banned:
        return None
    delta, effects = source.delta, source.effects
    for gap in raised_by(evaluator, source, gaps):
        if gap.kind == "trust_floor":
            floor = min(gap.need)
            delta = replace(delta, trust=None if floor == evaluator.policy.trust_chain[-1] else floor)
        elif gap.kind == "includes":
            delta = replace(delta, audience=_widened(delta.audience, gap.need))
        else:
            effects -= gap.need
    changed = replace(source, delta=delta, effects=effects)
    return None if changed.contract == source.contract else changed


def _widened(audience: Readers | None, readers: Readers) -> Readers | None:
    if readers == EVERYONE or placeholders(readers) or audience is None:
        return None
    entries = readers if placeholders(audience) else audience | readers
    return entries - {"self"} if "internal" in entries else entries


def relabelling(name: str, old: Rule, new: Rule) -> Iterator[str]:
    """In words, what `relabelled` did to the calls called `name`."""
    if new.delta.trust != old.delta.trust:
        yield f"treat {name} as {new.delta.trust}" if new.delta.trust else f"trust {name}"
    if new.delta.audience != old.delta.audience:
        readers = listed(sorted(new.delta.audience or ()))
        yield f"let results of {name} reach {readers}" if readers else f"treat {name} as public"
    if new.effects != old.effects:
        yield f"stop recording {listed(sorted(old.effects - new.effects))} for {name}"


def reviewer_of(policy: Policy, tool: str) -> str:
    """A name for the authority that approves the calls of one tool, and for its tag or mark."""
    return unused_name(policy, f"review {tool.partition('/')[2]}")


def unused_name(policy: Policy, words: str) -> str:
    """A name for a new authority, tag, mark or effect, which the policy uses for nothing else."""
    stem = re.sub(r"[^a-z0-9]+", "-", words.lower()).strip("-") or "guard"
    names = (stem if number == 1 else f"{stem}-{number}" for number in itertools.count(1))
    used = f"{BLOCKED!r} {[file.data for file in policy.files]}"
    return next(name for name in names if repr(name) not in used)
