"""Aliases, which turn one written rule into a rule for each server, host or tool that it stands for."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from appalens.policy.loading.entries import Reader
from appalens.policy.loading.typed_table import Fields
from appalens.policy.model.audiences import renamed
from appalens.policy.model.names import is_canonical, resolve
from appalens.policy.model.places import Place
from appalens.policy.model.policy import Rule, Setting
from appalens.policy.model.selectors import Selector


class _Target(NamedTuple):
    name: str
    arguments: dict[str, str]


class Aliases:
    def __init__(self, host: str | None, hosts: tuple[str, ...]) -> None:
        self._host, self._hosts = host, hosts
        self._namespaces: dict[str, list[str]] = {}  # "mcp/crm" -> ["mcp/crm-eu", "mcp/crm-us"]
        self._tools: dict[str, list[_Target]] = {}
        self.confined: dict[str, Place] = {}
        self.settings: dict[str, Setting] = {}

    def read(self, top: Fields, reader: Reader, *, is_root: bool) -> None:
        for generation, key in (("G2", "server_aliases"), ("G3", "aliases")):
            if key in top:
                reader.sign(generation, f"[{key}]", top.place(key))
        aliases = top.table("aliases")
        tables = [
            ("mcp", top.table("server_aliases")),
            *((key, aliases.table(key)) for key in ("mcp", "host")),
        ]
        for family, table in tables:
            for name in table:
                if not is_root:
                    table.fail(name, "is only allowed in the root file")
                targets = table.strings(name)
                self._namespaces[f"{family}/{name}"] = [f"{family}/{target}" for target in targets]
                self.settings[f"aliases.{family}.{name}"] = Setting(sorted(targets), table.place(name))
        for namespace in aliases.table("tool"):
            table = aliases.table("tool").table(namespace)
            for name in table:
                targets_of_tool = self._tools.setdefault(f"tool/{namespace}/{name}", [])
                targets_of_tool += [self._target(entry, reader) for entry in table.tables(name)]
                key = f"aliases.tool.{namespace}.{name}"
                earlier = self.settings[key].value if key in self.settings else []
                self.settings[key] = Setting(sorted(earlier + table.data[name], key=str), table.place(name))

    def tools(self, name: str) -> list[str]:
        """What a name in `confined_results` stands for."""
        return [tool for target in self._targets(name) for tool in self._spread(target.name)]

    def rules(self, rule: Rule) -> list[Rule]:
        return [
            replace(_translated(rule, target.arguments), tool=tool)
            for target in self._targets(rule.tool)
            for tool in self._spread(target.name)
        ]

    def _target(self, entry: Fields, reader: Reader) -> _Target:
        name, arguments = entry.required("name"), entry.table("args")
        if not is_canonical(name):
            entry.fail("name", f"{name!r} must be a canonical id, family/namespace/tool")
        if entry.get("confined", bool):
            self.confined[name] = entry.place()
        target = _Target(name, {key: arguments.required(key) for key in arguments})
        reader.unknown(entry)
        return target

    def _targets(self, name: str) -> list[_Target]:
        return self._tools.get(name, []) if name.startswith("tool/") else [_Target(name, {})]

    def _spread(self, name: str) -> list[str]:
        tool = resolve(name, self._host)
        if "/" not in tool and tool != "*" and len(self._hosts) == 1:
            namespace, last = f"host/{self._hosts[0]}", tool
        else:
            namespace, _, last = tool.rpartition("/")
        if namespace not in self._namespaces:
            return [tool]
        return [f"{target}/{last}" for target in self._namespaces[namespace]]


def _translated(rule: Rule, arguments: dict[str, str]) -> Rule:
    if not arguments:
        return rule
    audience, contains = rule.delta.audience, rule.requires.contains
    return replace(
        rule,
        selector=Selector(tuple((arguments.get(name, name), text) for name, text in rule.selector.clauses)),
        delta=replace(rule.delta, audience=audience and renamed(audience, arguments)),
        requires=replace(rule.requires, contains=contains and renamed(contains, arguments)),
    )
