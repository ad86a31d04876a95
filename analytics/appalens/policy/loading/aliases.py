"""Aliases, which turn one written rule into a rule for each server, host or tool that it stands for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from appalens.policy.loading.entries import EntryReader
from appalens.policy.loading.typed_table import TypedTable
from appalens.policy.model.audiences import placeholders, renamed
from appalens.policy.model.names import is_canonical, is_short, resolve
from appalens.policy.model.places import Place
from appalens.policy.model.policy import Refusal, Rule, Setting
from appalens.policy.model.selectors import Selector


class _AliasTarget(NamedTuple):
    name: str
    arguments: dict[str, str]  # the rule's name for an argument -> the tool's own


class Aliases:
    def __init__(self, host: str | None, hosts: tuple[str, ...]) -> None:
        self._host, self._hosts = host, hosts
        self._namespaces: dict[str, list[str]] = {}  # "mcp/crm" -> ["mcp/crm-eu", "mcp/crm-us"]
        self._tools: dict[str, list[_AliasTarget]] = {}
        self._claimed: dict[str, Place] = {}  # each real tool that an alias stands for
        self.confined: dict[str, Place] = {}
        self.settings: dict[str, Setting] = {}
        self.refusals: list[Refusal] = []

    def read(self, top: TypedTable, reader: EntryReader, *, is_root: bool) -> None:
        if "aliases" in top:  # [server_aliases] tells nothing: every release loads it
            reader.later_feature("[aliases]", top.place("aliases"))
        aliases = top.table("aliases")
        if "server_aliases" in top and "mcp" in aliases:
            reason = "is a second spelling of [aliases.mcp]; keep one of the two"
            self.refusals.append(Refusal("server_aliases", reason, top.place("server_aliases")))
        self._read_namespaces("mcp", top.table("server_aliases"), is_root=is_root)
        self._read_namespaces("mcp", aliases.table("mcp"), is_root=is_root)
        self._read_namespaces("host", aliases.table("host"), is_root=is_root)
        for namespace in aliases.table("tool"):
            self._read_tools(namespace, aliases.table("tool").table(namespace), reader)

    def tools(self, name: str) -> list[str]:
        """What a name in `confined_results` stands for."""
        if not name.startswith("tool/"):
            return self._spread(name)
        return [tool for target in self._tools.get(name, []) for tool in self._spread(target.name)]

    def rules(self, rule: Rule) -> list[Rule]:
        if not rule.tool.startswith("tool/"):
            return [replace(rule, tool=tool) for tool in self._spread(rule.tool)]
        copies = []
        for target in self._tools.get(rule.tool, []):
            for name in sorted(_arguments_read(rule) - target.arguments.keys()):
                reason = f"reads the argument {name}, which the alias for {target.name} does not map in args"
                self.refusals.append(Refusal(rule.subject, reason, rule.place))
            translated = _translated(rule, target.arguments)
            copies += [replace(translated, tool=tool) for tool in self._spread(target.name)]
        return copies

    def _read_namespaces(self, family: str, table: TypedTable, *, is_root: bool) -> None:
        for name in table:
            if not is_root:
                table.fail(name, "is only allowed in the root file")
            targets = table.strings(name)
            self._namespaces[f"{family}/{name}"] = [f"{family}/{target}" for target in targets]
            self.settings[f"aliases.{family}.{name}"] = Setting(sorted(targets), table.place(name))

    def _read_tools(self, namespace: str, table: TypedTable, reader: EntryReader) -> None:
        for name in table:
            key = f"aliases.tool.{namespace}.{name}"
            targets = [self._target(key, entry, reader) for entry in table.tables(name)]
            if not targets:
                self.refusals.append(Refusal(key, "lists no tool", table.place(name)))
            self._tools.setdefault(f"tool/{namespace}/{name}", []).extend(targets)
            earlier = self.settings[key].value if key in self.settings else []
            self.settings[key] = Setting(sorted(earlier + table.data[name], key=str), table.place(name))

    def _target(self, key: str, entry: TypedTable, reader: EntryReader) -> _AliasTarget:
        name, table = entry.required("name"), entry.table("args")
        if not is_canonical(name):
            entry.fail("name", f"{name!r} must be a canonical id, family/namespace/tool")
        if entry.get("confined", bool):
            self.confined[name] = entry.place()
        arguments = {argument: table.required(argument) for argument in table}
        if len(set(arguments.values())) < len(arguments):
            self.refusals.append(Refusal(key, f"maps two arguments onto one of {name}", entry.place()))
        for tool in self._spread(name):
            if tool in self._claimed:
                reason = f"stands for {tool}, and so does the alias at {self._claimed[tool]}"
                self.refusals.append(Refusal(key, reason, entry.place()))
            self._claimed[tool] = entry.place()
        reader.unknown(entry)
        return _AliasTarget(name, arguments)

    def _spread(self, name: str) -> list[str]:
        tool = resolve(name, self._host)
        if is_short(tool) and len(self._hosts) == 1:
            namespace, last = f"host/{self._hosts[0]}", tool
        else:
            namespace, _, last = tool.rpartition("/")
        if namespace not in self._namespaces:
            return [tool]
        return [f"{target}/{last}" for target in self._namespaces[namespace]]


def _arguments_read(rule: Rule) -> set[str]:
    schema = rule.parameters or {}
    names = {name for name, _ in rule.selector.clauses}
    names |= placeholders(rule.delta.audience) | placeholders(rule.requires.contains)
    for key in ("properties", "required"):
        if isinstance(schema.get(key), dict | list):
            names |= set(map(str, schema[key]))
    return names


def _translated(rule: Rule, arguments: dict[str, str]) -> Rule:
    audience, contains = rule.delta.audience, rule.requires.contains
    return replace(
        rule,
        selector=Selector(tuple((arguments.get(name, name), text) for name, text in rule.selector.clauses)),
        delta=replace(rule.delta, audience=audience and renamed(audience, arguments)),
        requires=replace(rule.requires, contains=contains and renamed(contains, arguments)),
        parameters=rule.parameters and _translated_schema(rule.parameters, arguments),
    )


def _translated_schema(schema: Mapping[str, Any], arguments: dict[str, str]) -> dict[str, Any]:
    translated = dict(schema)
    if isinstance(properties := schema.get("properties"), dict):
        translated["properties"] = {arguments.get(name, name): each for name, each in properties.items()}
    if isinstance(required := schema.get("required"), list):
        translated["required"] = [arguments.get(str(name), name) for name in required]
    return translated
