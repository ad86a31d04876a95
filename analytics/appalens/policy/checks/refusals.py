"""Why APPA would not load a policy that appalens can read. A refused reload leaves the old one serving."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from appalens.policy.model import schemas
from appalens.policy.model.audiences import LISTS_SOURCES, placeholders, readers_of, recipient_argument
from appalens.policy.model.names import is_short
from appalens.policy.model.places import Place
from appalens.policy.model.policy import (
    ATTEST_SCHEMA,
    Annotator,
    Authority,
    Component,
    Policy,
    Refusal,
    Rule,
    Sanitizer,
)
from appalens.policy.model.releases import Feature, Release, versions

_LONGEST_HINT = 512
_KEYS_OF_READERS = ("audience", "contains", "within", "audience_missing", "from", "to")


def refusals(policy: Policy, releases: Sequence[Release] | None = None) -> list[Refusal]:
    """Why one of `releases` would not load the policy. Left out, they are those that are known to run it."""
    found = list(policy.alias_refusals)
    for feature in features(policy):
        refusing = [each for each in releases or policy.releases if each not in feature.releases]
        may_run_on_another = releases is None and len(refusing) < len(policy.releases)
        if refusing and (policy.is_version_known or not may_run_on_another):
            reason = f"has {feature.words}, which needs {versions(feature.releases)}"
            found.append(Refusal(feature.place.file, reason, feature.place))
    for rule in policy.written_rules:
        found += _about(rule, _of_rule(policy, rule))
    found += _repeated_readers(policy)
    for authority in policy.authorities.values():
        found += _about(authority, _of_authority(policy, authority))
    for annotator in policy.annotators.values():
        found += _about(annotator, _of_annotator(policy, annotator))
    for sanitizer in policy.sanitizers.values():
        found += _about(sanitizer, _of_sanitizer(policy, sanitizer))
    for of_part in (_of_bindings, _of_audiences, _of_provider_run_tools, _of_deployment):
        found += of_part(policy)
    return found


def _about(entry: Rule | Component, reasons: Iterable[str]) -> list[Refusal]:
    return [Refusal(entry.subject, reason, entry.place) for reason in reasons]


def features(policy: Policy) -> list[Feature]:
    """What only some releases load.

    Missing limits are among them. Yet they do not count as a sign of the version when a file is loaded, since
    snippets and drafts leave them out too.
    """
    missing = [key for key in ("timeout_ms", "max_body_bytes") if f"externals.{key}" not in policy.settings]
    if not missing or not stands_alone(policy):
        return list(policy.features)
    words = f"no {' and no '.join(missing)} under [externals]"
    no_limits = Feature(words, Place(policy.root, 1), lambda release: release.has_default_limits)
    return [*policy.features, no_limits]


def releases_that_load(policy: Policy) -> tuple[Release, ...]:
    """Those that can be running the policy now."""
    loading = [each for each in policy.releases if all(each in f.releases for f in features(policy))]
    return policy.releases if policy.is_version_known or not loading else tuple(loading)


def is_battery(policy: Policy) -> bool:
    """Whether the file lies where a battery does, so that some root supplies what it leaves out."""
    path = policy.paths.get(policy.root)
    if path is None:
        return False
    folder = path.resolve().parent
    return folder.parent.name == "batteries" or folder.name.endswith("-battery")


def stands_alone(policy: Policy) -> bool:
    """Whether neither a host nor a root supplies what the file leaves out."""
    return not policy.hosted and not is_battery(policy)


def is_root(policy: Policy) -> bool:
    """Whether the file has something that an included file cannot have."""
    root_only = ("trust_chain", "starting_label", "context_control")
    return len(policy.texts) > 1 or any(key in policy.written for key in root_only)


def lacks_binding(policy: Policy, sanitizer: Sanitizer) -> bool:
    return sanitizer.name != ATTEST_SCHEMA and not sanitizer.builtin and stands_alone(policy)


def _of_rule(policy: Policy, rule: Rule) -> Iterator[str]:
    requires = rule.requires
    if rule.annotator:
        static: dict[str, object] = {
            "effects": rule.effects,
            "requires.effects": requires.prior | requires.no_prior,
            "requires.attention": requires.attention,
            "delta.audience": rule.delta.audience,
            "a placeholder": placeholders(requires.contains),
            "forwards": rule.forwards,
        }
        yield from (f"has {key} beside an annotator" for key, value in static.items() if value)
        is_declared = bool(policy.annotators[rule.annotator].raw)
        if not is_declared and stands_alone(policy):
            yield f"names the annotator {rule.annotator}, which no [[policy.annotator]] declares"
    for effect, times in Counter(rule.raw.get("effects", ())).items():
        if times > 1:
            yield f"repeats the effect {effect}"
    if rule.parameters is not None:
        yield from schemas.faults(rule.parameters)
    for key in ("tags", "parameters", "description"):
        if rule.tool == "*" and rule.raw.get(key):
            yield f"has {key}, which the wildcard rule cannot take"
    name = recipient_argument(requires.contains)
    if name and schemas.argument_schema(rule.parameters, name).get("type", "string") != "string":
        yield f"gives {name} another type in its parameters, but ${name} takes one string"
    if name := recipient_argument(rule.delta.audience):
        yield f"has ${name} in its delta, though that can stand only in requires.audience.contains"


def _repeated_readers(policy: Policy) -> Iterator[Refusal]:
    def lists_of_readers(table: Mapping[str, Any]) -> Iterator[list[str]]:
        for key, value in table.items():
            if isinstance(value, list) and key in _KEYS_OF_READERS:
                yield [reader for each in value for reader in readers_of([str(each)])]
            elif isinstance(value, dict) and key not in ("effects", "parameters", "inputs"):
                yield from lists_of_readers(value)

    for entry in (*policy.written_rules, *policy.authorities.values(), *policy.sanitizers.values()):
        for readers in lists_of_readers(entry.raw):
            for reader, times in Counter(readers).items():
                if times > 1:
                    yield Refusal(entry.name, f"repeats the reader {reader}", entry.place)


def _of_provider_run_tools(policy: Policy) -> Iterator[Refusal]:
    """The provider runs these with no check, so their rules can only label the result."""
    tools = _listed(policy, "deployment.provider_run_tools")
    for tool in tools:
        for rule in [rule for rule in policy.written_rules if rule.tool == tool] or policy.named(tool):
            parts = {"requires": rule.requires, "a selector": rule.selector, "an annotator": rule.annotator}
            for part in (name for name, value in parts.items() if value):
                reason = f"has {part}, though the provider runs this tool with no check"
                yield Refusal(rule.subject, reason, rule.place)
        place = policy.settings["deployment.provider_run_tools"].place
        if policy.confines(tool):
            yield Refusal(tool, "is in both provider_run_tools and confined_results", place)
        if tool in _listed(policy, "deployment.assumed_tools"):
            yield Refusal(tool, "is in both provider_run_tools and assumed_tools", place)


def _listed(policy: Policy, key: str) -> list[str]:
    setting = policy.settings.get(key)
    return list(map(str, setting.value)) if setting and isinstance(setting.value, list) else []


def _of_bindings(policy: Policy) -> Iterator[Refusal]:
    components: dict[str, Collection[str]] = {
        "authorities": policy.authorities,
        "sanitizers": policy.sanitizers,
        "annotators": [name for name, annotator in policy.annotators.items() if annotator.raw],
    }
    for (kind, name), binding in policy.bindings.items():
        subject = f"externals.{kind}.{name}"
        ways = [key for key in ("url", "command", "builtin") if key in binding.value]
        if len(ways) > 1:
            yield Refusal(subject, f"has {' and '.join(ways)}, but takes only one of them", binding.place)
        if (kind, name) == ("sanitizers", ATTEST_SCHEMA):
            yield Refusal(subject, "binds a sanitizer that is part of APPA", binding.place)
        elif name not in components.get(kind, [name]) and stands_alone(policy):
            yield Refusal(subject, "binds a component that is not declared", binding.place)
        yield from (Refusal(subject, reason, binding.place) for reason in _of_address(binding.value))


def _of_address(binding: Mapping[str, Any]) -> Iterator[str]:
    url, variable = binding.get("url"), binding.get("token_env")
    if isinstance(url, str) and url.lower().startswith("http://") and not _is_loopback(url):
        yield "has an http:// URL of another machine; use https://"
    if not isinstance(variable, str):
        return
    if not variable.startswith("APPA_"):
        yield "has a token_env that does not start with APPA_"
    elif "command" in binding and not variable.startswith("APPA_PROVIDER_"):
        yield "has a command whose token_env does not start with APPA_PROVIDER_"
    elif url and variable.startswith("APPA_PROVIDER_"):
        yield "has a URL whose token_env starts with APPA_PROVIDER_, which is for commands"


def _is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _of_sanitizer(policy: Policy, sanitizer: Sanitizer) -> Iterator[str]:
    if not sanitizer.on:
        yield "lists nothing in on"
    if "tool_input" in sanitizer.on and sanitizer.target.trust:
        yield "permits a change of trust on tool_input, where only the audience can change"
    if sanitizer.name == ATTEST_SCHEMA and (sanitizer.tags or not sanitizer.target.trust):
        yield "takes no tags, and can permit only a change of trust"
    if is_root(policy) and lacks_binding(policy, sanitizer):
        yield "has no entry under [externals.sanitizers]"
    has_a_place = policy.confined or (policy.context_control and sanitizer.serves_subagents)
    if "tool_output" in sanitizer.on and not has_a_place and stands_alone(policy):
        yield "has nowhere to apply: no tool is in confined_results, and it serves no subagent"


def _of_authority(policy: Policy, authority: Authority) -> Iterator[str]:
    if not any(authority.raw.get("permits", {}).values()):
        yield "permits nothing"
    if "blocked" in authority.attention:
        yield "permits the mark blocked, which nobody may grant"
    if "*" in authority.attention and len(authority.attention) > 1:
        yield 'lists marks beside "*" in permits.attention'
    for tag in sorted(authority.except_tags.difference(*(rule.tags for rule in policy.written_rules))):
        yield f"excepts the tag {tag}, which no rule has"
    for tag in sorted(authority.except_tags & authority.tags):
        yield f"both serves and excepts {tag}"


def _of_annotator(policy: Policy, annotator: Annotator) -> Iterator[str]:
    if len(annotator.raw.get("hint", "")) > _LONGEST_HINT:
        yield f"has a hint of more than {_LONGEST_HINT} characters"
    if annotator.raw and not annotator.builtin and stands_alone(policy):
        yield "has neither a builtin nor an entry under [externals.annotators]"


def _of_audiences(policy: Policy) -> Iterator[Refusal]:
    """Groups and providers that nothing declares. A battery's root, or a host, may supply them."""
    if not stands_alone(policy):
        return
    used = [
        (rule.subject, rule.place, readers)
        for rule in policy.written_rules
        for readers in (rule.delta.audience, rule.forwards.audience, rule.requires.contains)
    ]
    used += [(each.subject, each.place, each.audience_missing) for each in policy.authorities.values()]
    used += [(each.subject, each.place, each.audiences) for each in policy.annotators.values()]
    if start := policy.written.get("starting_label"):
        used.append(("starting_label", start.place, policy.starting_label.audience))
    for each in policy.sanitizers.values():
        used += [(each.subject, each.place, end.audience) for end in (each.source, each.target)]
    for subject, place, readers in used:
        for entry in sorted(entry for entry in readers or () if entry.startswith("@")):
            if ":" in entry:
                if reason := _unknown_source(policy, entry.removeprefix("@")):
                    yield Refusal(subject, reason, place)
            elif entry not in policy.written:
                reason = f"names the group {entry}, which [policy.audience.group] does not declare"
                yield Refusal(subject, reason, place)
    for name, group in policy.written.items():
        if name.startswith("@") and not group.value.get("from"):
            yield Refusal(name, "lists no source in from", group.place)
    for key, setting in policy.settings.items():
        if named := LISTS_SOURCES.fullmatch(key):
            for source in _listed(policy, key):
                if reason := _unknown_source(policy, source, named["level"]):
                    yield Refusal(key, reason, setting.place)


def _unknown_source(policy: Policy, source: str, level: str | None = None) -> str | None:
    """`source` is written provider:selector. One that lists the members of a `level` must say so."""
    provider, _, selector = source.partition(":")
    binding = policy.bindings.get(("audience", provider))
    if binding is None:
        return f"names the provider {provider}, which has no entry under [externals.audience]"
    declared = binding.value.get("selectors", ())
    fitting = [each for each in declared if _fits_template(selector, str(each.get("template")))]
    if declared and not fitting:
        return f"names {source}, which fits none of the templates of {provider}"
    if fitting and level and all(each.get("feeds") != level for each in fitting):
        return f"names {source}, whose template does not have feeds = {level!r}"
    return None


def _fits_template(selector: str, template: str) -> bool:
    parts = (".+" if part.startswith("<") else re.escape(part) for part in template.split("/"))
    return re.fullmatch("/".join(parts), selector) is not None


def _of_deployment(policy: Policy) -> Iterator[Refusal]:
    if policy.wildcard:
        return
    last_names = {rule.tool.rpartition("/")[2] for rule in policy.rules}
    for tool, place in policy.confined.items():
        has_rule = tool in last_names if is_short(tool) else policy.named(tool)
        if not has_rule:
            yield Refusal(tool, "is in confined_results, but has no rule", place)
