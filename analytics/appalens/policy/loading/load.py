"""Loads a policy as APPA composes it. Nothing that the policy names is ever run or fetched."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from appalens.errors import InputError, check_choice
from appalens.notes import Note
from appalens.policy.loading.aliases import Aliases
from appalens.policy.loading.entries import EntryReader
from appalens.policy.loading.sources import (
    FilesOnDisk,
    PolicySource,
    TextsInMemory,
    battery_folders,
    gather,
    read_text,
)
from appalens.policy.loading.typed_table import TypedTable
from appalens.policy.model.audiences import LEVELS, Directory
from appalens.policy.model.names import (
    HOSTS,
    MULTI_USER_HOSTS,
    SPELLING_HOSTS,
    host_proven,
    hosts_named,
    hosts_suggested,
    is_short,
)
from appalens.policy.model.places import Place, PolicyError, TomlFile
from appalens.policy.model.policy import ATTEST_SCHEMA, Annotator, Component, Policy, Setting
from appalens.policy.model.releases import CURRENT_RELEASES, Feature, releases_of

C = TypeVar("C", bound=Component)

_BINDINGS = ("authorities", "sanitizers", "annotators", "audience", "context", "inputs", "recorders")
_BINDING_KEYS = ("url", "command", "builtin", "uses", "token_env", "selectors", "lookup", "readers")
_EXTERNALS = ("timeout_ms", "max_body_bytes", "review_timeout_ms", "llm", "claude_code", "jev")
_HOST_FACTS = ("hint", "assumed_tools", "provider_run_tools", "provider_surfaces", "dispatch", "binding")


def load_policy(
    path: str | os.PathLike[str],
    *,
    batteries_dir: str | os.PathLike[str] | None = None,
    generation: str | None = None,
    host: str | None = None,
) -> Policy:
    """The policy whose root file is `path`, in all the ways in which a runtime may read it.

    `generation` is the runtime's version, if known.
    """
    root = Path(path).expanduser()
    disk = FilesOnDisk(root, battery_folders(batteries_dir))
    text = read_text(root, as_saved=True)
    try:
        return _load(root.name, text, disk, generation, host)
    except PolicyError as error:
        file, line = error.place
        raise PolicyError(Place(str(disk.paths.get(file, file)), line), error.detail) from None


def load_texts(
    texts: Mapping[str, str], root: str, *, generation: str | None = None, host: str | None = None
) -> Policy:
    """The policy in `texts`, which maps file names to their text as `Policy.texts` does."""
    if root not in texts:
        raise InputError(f"the policy's root file {root!r} is not among its texts")
    return _load(root, texts[root], TextsInMemory(texts), generation, host)


def _load(root: str, text: str, source: PolicySource, generation: str | None, host: str | None) -> Policy:
    if host is not None:
        check_choice("host", host, HOSTS)
    texts, files = gather(root, text, source)
    policy = _composed(texts, files, source.paths, host)
    names = [rule.tool for rule in policy.written_rules]
    if host is None and any(map(is_short, [*names, *policy.confined])):
        hosts = dict.fromkeys([*SPELLING_HOSTS, *hosts_named(names)])
        spellings = {each: _composed(texts, files, source.paths, each) for each in hosts}
        policy = replace(policy, spellings=spellings)
    if generation is not None:
        return replace(policy, releases=releases_of(generation), is_version_known=True)
    return policy


def after_cap_gap(policy: Policy) -> Policy:
    """The policy on the releases that can have recorded a `cap` gap under it."""
    if policy.is_version_known:
        return policy
    if enforcing := [release for release in policy.releases if release.enforces_within]:
        return policy.on(enforcing)
    warning = Note.warning(
        f"No release of OpenAPPA both loads {policy.features[0]} and records a cap gap.",
        terminal="Give the version with --generation.",
    )
    return replace(policy, releases=CURRENT_RELEASES, warnings=(*policy.warnings, warning))


def _composed(
    texts: Mapping[str, str], files: list[TomlFile], paths: Mapping[str, Path], host: str | None
) -> Policy:
    root = files[0].name
    tops = [TypedTable(file, (), file.data) for file in files]
    for top in tops:
        top.skip("include")
    bodies = [_body(top) for top in tops]
    reader = EntryReader(_trust_chain(bodies))
    if any("*" in entry for entry in tops[0].strings("include")):
        reader.later_feature("an include pattern", tops[0].place("include"))

    written = [reader.rule(table) for body in bodies for table in body.tables("tool")]
    if len(wildcards := [rule for rule in written if rule.tool == "*"]) > 1:
        raise PolicyError(wildcards[1].place, f'a second "*" rule; the first is at {wildcards[0].place}')
    names = [rule.tool for rule in written]
    hosts = (host,) if host else hosts_suggested(names)
    if len(hosts) > 1 and any(map(is_short, names)):
        mixed = f"{root} spells tools the way of {' and of '.join(hosts)}."
        reader.warnings.append(Note.warning(mixed, terminal="Give --host."))
    known_host = host or host_proven(names)
    hosted = "credentials" in tops[0] or known_host == "archestra"
    aliases = Aliases(host, hosts)
    for top in tops:
        aliases.read(top, reader, is_root=top is tops[0])

    deployment = bodies[0].table("deployment")
    confined = aliases.confined | {
        name: body.table("deployment").place("confined_results", index)
        for body in bodies
        for index, name in enumerate(body.table("deployment").strings("confined_results"))
    }
    annotators = _components(bodies, "annotator", reader.annotator)
    for rule in written:
        if rule.annotator and rule.annotator not in annotators:
            reader.warnings.append(f"{rule.place}: annotator {rule.annotator!r} is not declared")
            annotators[rule.annotator] = Annotator(name=rule.annotator, place=rule.place)
    authorities = _components(bodies, "authority", reader.authority)
    sanitizers = _components(bodies, "sanitizer", reader.sanitizer)
    bindings = _bindings(tops)
    starting_label = reader.label(deployment.table("starting_label"))
    context_control = bool(deployment.get("context_control", bool))
    directory = _directory(bodies, bindings, known_host, hosted=hosted)
    settings = aliases.settings | _settings(tops, bodies, reader)
    features = reader.features + [
        Feature("[externals.context]", binding.place, lambda release: release.loads_context)
        for (kind, _), binding in bindings.items()
        if kind == "context"
    ]
    rules = tuple(copy for rule in written for copy in aliases.rules(rule))
    # An included sanitizer that nothing implements is dropped and never offered.
    usable = {
        name: each
        for name, each in _bound(sanitizers, "sanitizers", bindings).items()
        if each.place.file == root or name == ATTEST_SCHEMA or each.builtin
    }

    return Policy(
        root=root,
        texts=texts,
        files=tuple(files),
        paths=paths,
        releases=tuple(
            release for release in CURRENT_RELEASES if all(release in each.releases for each in features)
        ),
        is_version_known=False,
        host=host,
        hosts=hosts,
        hosted=hosted,
        trust_chain=reader.chain,
        starting_label=starting_label,
        context_control=context_control,
        confined={tool: place for name, place in confined.items() for tool in aliases.tools(name)},
        rules=rules,
        written_rules=tuple(written),
        annotators=_bound(annotators, "annotators", bindings),
        authorities=_bound(authorities, "authorities", bindings),
        sanitizers=usable,
        bindings=bindings,
        directory=directory,
        settings=settings,
        written=_written(bodies),
        features=tuple(features),
        unknown_keys=reader.unknown_keys,
        warnings=tuple(reader.warnings),
        alias_refusals=tuple(aliases.refusals),
    )


def _body(top: TypedTable) -> TypedTable:
    """The `[policy]` table, which snippets write without its header."""
    body = top if "policy" not in top and "version" in top else top.table("policy")
    version = body.get("version", int)
    if version == 1:
        raise PolicyError(
            body.place("version"),
            "policy version 1 is an older dialect that appalens does not read; migrate it to version 2",
        )
    if version is None:
        body.fail("version", "is missing; an OpenAPPA policy has [policy] with version = 2")
    if version != 2:
        body.fail("version", f"is {version}, and appalens reads version 2")
    return body


def _root_only_keys(body: TypedTable) -> list[tuple[TypedTable, str]]:
    deployment = body.table("deployment")
    return [(body, "trust_chain"), (deployment, "starting_label"), (deployment, "context_control")]


def _trust_chain(bodies: list[TypedTable]) -> tuple[str, ...]:
    for body in bodies[1:]:
        for table, key in _root_only_keys(body):
            if key in table:
                table.fail(key, "is only allowed in the root file")
    if "trust_chain" not in bodies[0]:
        return ("suspicious", "trusted")
    chain = bodies[0].strings("trust_chain")
    if not chain or len(set(chain)) < len(chain):
        bodies[0].fail("trust_chain", "must list distinct ranks, lowest first")
    return tuple(chain)


def _components(bodies: list[TypedTable], kind: str, read: Callable[[TypedTable], C]) -> dict[str, C]:
    """Components by name. An annotator or sanitizer of the root replaces an included one whole."""
    found: dict[str, C] = {}
    root = bodies[0].document.name
    for entry in (read(table) for body in bodies for table in body.tables(kind)):
        first = found.setdefault(entry.name, entry)
        replaced = kind != "authority" and first.place.file == root and entry.place.file != root
        if first is not entry and not replaced:
            raise PolicyError(entry.place, f"{kind} {entry.name!r} is already declared at {first.place}")
    return found


def _bindings(tops: list[TypedTable]) -> dict[tuple[str, str], Setting]:
    found: dict[tuple[str, str], Setting] = {}
    for top in tops:
        for kind in _BINDINGS:
            tables = top.table("externals").table(kind)
            for name in tables:
                if (kind, name) in found:
                    tables.fail(name, f"is already bound at {found[kind, name].place}")
                table = tables.table(name)
                table.skip(*_BINDING_KEYS)
                table.get("builtin", str)
                table.tables("selectors")
                found[kind, name] = Setting(table.data, table.place())
    return found


def _bound(components: dict[str, C], kind: str, bindings: dict[tuple[str, str], Setting]) -> dict[str, C]:
    tables = {name: binding.value for (of_kind, name), binding in bindings.items() if of_kind == kind}
    return {name: replace(each, binding=tables.get(name)) for name, each in components.items()}


def _directory(
    bodies: list[TypedTable], bindings: dict[tuple[str, str], Setting], host: str | None, *, hosted: bool
) -> Directory:
    within: dict[str, str] = {}
    fed = [each.get("feeds") for binding in bindings.values() for each in binding.value.get("selectors", ())]
    for body in bodies:
        audience = body.table("audience")
        fed += [level for level in LEVELS if audience.strings(level)]
        for name in audience.table("group"):
            if level := audience.table("group").table(name).choice("within", LEVELS):
                within.setdefault(f"@{name}", level)
    if hosted:
        fed.append("internal")  # Archestra lists the members of its organisation
    return Directory(
        within,
        sourced=frozenset(level for level in LEVELS if level in fed),
        may_have_principal=hosted or host is None or host in MULTI_USER_HOSTS,
    )


def _written(bodies: list[TypedTable]) -> dict[str, Setting]:
    found = {}
    for table, key in _root_only_keys(bodies[0]):
        if key in table:
            found[key] = Setting(table.data[key], table.place(key))
    for body in bodies:
        groups = body.table("audience").table("group")
        for name in groups:
            found[f"@{name}"] = Setting(groups.data[name], groups.place(name))
    return found


def _settings(tops: list[TypedTable], bodies: list[TypedTable], reader: EntryReader) -> dict[str, Setting]:
    """The keys that the evaluator does not interpret, unknown ones included, so that a diff can see them."""
    found: dict[str, Setting] = {}

    def keep(key: str, value: object, place: Place) -> None:
        found[f"{key} in {place.file}" if key in found else key] = Setting(value, place)

    for top, body in zip(tops, bodies, strict=True):
        top.skip("reporting", "bundle", "appa_inventory", "appa_composed")
        audience = body.table("audience")
        groups = audience.table("group")
        for table, keys in (
            (top, ("credentials",)),
            (body, ("limits", "boundary")),
            (body.table("deployment"), _HOST_FACTS),
            (top.table("externals"), _EXTERNALS),
            (audience, LEVELS),
            *((groups.table(name), ("from",)) for name in groups),
        ):
            table.skip(*keys)
            for key in filter(table.__contains__, keys):
                name = ".".join(map(str, (*table.path, key))).removeprefix("policy.")
                value = table.data[key]
                keep(name, sorted(value, key=str) if isinstance(value, list) else value, table.place(key))
        for key, value, place in reader.unknown(top):
            keep(key, value, place)
    return found
