"""Reads the tables of a policy file into rules and components."""

from __future__ import annotations

from typing import Any

from appalens.policy.loading.typed_table import TypedTable
from appalens.policy.model.audiences import EVERYONE, LEVELS, Readers, placeholders, readers_of
from appalens.policy.model.names import is_rule_name
from appalens.policy.model.places import Place
from appalens.policy.model.policy import Annotator, Authority, Delta, Requires, Rule, Sanitizer
from appalens.policy.model.releases import Feature
from appalens.policy.model.selectors import Selector

_IS_UNKNOWN = "is ignored here, but APPA refuses to load a file with a key that it does not know"
_LATER_KEYS = ("forwards", "recorder", "except_tags", "unattended_only", "prior_effects_containing")


class EntryReader:
    """While it reads, it collects warnings, unknown keys, and what only some releases load."""

    def __init__(self, trust_chain: tuple[str, ...]) -> None:
        self.chain = trust_chain
        self.warnings: list[str] = []
        self.unknown_keys: dict[str, Place] = {}
        self.features: list[Feature] = []

    def later_feature(self, words: str, place: Place) -> None:
        self.features.append(Feature(words, place, lambda release: release.loads_later_keys))

    def rule(self, table: TypedTable) -> Rule:
        name = table.required("name")
        tool, opened, rest = name.partition("(")
        if server := table.get("server", str):
            tool = f"mcp/{server}/{tool}"
        if not is_rule_name(tool) or (opened and not rest.endswith(")")):
            table.fail(
                "name", f'{name!r} is not a tool name; write family/namespace/tool(arg:pattern) or "*"'
            )
        try:
            selector = Selector.parse(rest[:-1]) if opened else Selector()
        except ValueError as error:
            table.fail("name", f"{name!r} has a bad selector: {error}")
        table.get("description", str)
        table.skip("recorder")
        rule = Rule(
            tool=tool,
            selector=selector,
            delta=self.label(table.table("delta")),
            forwards=self.label(table.table("forwards")),
            requires=self.requires(table.table("requires")),
            effects=table.names("effects"),
            tags=table.names("tags"),
            annotator=table.get("annotator", str),
            parameters=table.get("parameters", dict),
            **self._entry(table),
        )
        if tool == "*" and (selector or not rule.annotator):
            table.fail("name", '"*" needs an annotator and takes no selector')
        if rule.annotator and (rule.requires or rule.delta):
            self.later_feature("a floor beside an annotator", rule.place)
        if selector.escapes_bar:
            self.later_feature(r"\| in a selector", rule.place)
        return rule

    def requires(self, table: TypedTable) -> Requires:
        audience, effects = table.table("audience"), table.table("effects")
        within = self._readers(audience, "within")
        return Requires(
            trust=table.choice("trust", self.chain),
            contains=self._readers(audience, "contains", from_arguments=True),
            within=None if within == EVERYONE else within,
            prior=effects.names("contains"),
            no_prior=effects.names("excludes"),
            attention=table.names("attention"),
        )

    def label(self, table: TypedTable) -> Delta:
        """A `delta`, `forwards` or `starting_label`. The top rank and `public` restrict nothing."""
        trust = table.choice("trust", self.chain)
        if table.data.get("audience") == "public":
            table.skip("audience")
            audience = None
        else:
            audience = self._readers(table, "audience", from_arguments=table.path[-1] == "delta")
        return Delta(None if trust == self.chain[-1] else trust, None if audience == EVERYONE else audience)

    def annotator(self, table: TypedTable) -> Annotator:
        table.skip("inputs")
        self._implementation(table)
        bounds: dict[str, Any] = {
            key: table.names(key) for key in ("audiences", "marks", "effects") if key in table
        }
        ranks = table.names("ranks", self.chain) if "ranks" in table else None
        return Annotator(ranks=ranks, **bounds, **self._entry(table))

    def authority(self, table: TypedTable) -> Authority:
        table.get("hint", str)
        permits = table.table("permits")
        self._later_keys(permits)
        return Authority(
            tags=table.names("tags"),
            except_tags=table.names("except_tags"),
            unattended_only=bool(table.get("unattended_only", bool)),
            trust_below=permits.choice("trust_below", self.chain),
            audience_missing=self._readers(permits, "audience_missing"),
            effects=permits.names("effects_containing"),
            prior_effects=permits.names("prior_effects_containing"),
            attention=permits.names("attention"),
            **self._entry(table),
        )

    def sanitizer(self, table: TypedTable) -> Sanitizer:
        if self._implementation(table):
            self.later_feature("a sanitizer's own builtin", table.place())
        permits = table.table("permits")
        trust, audience = permits.table("trust"), permits.table("audience")
        source, target = (
            Delta(trust.choice(end, self.chain), self._readers(audience, end)) for end in ("from", "to")
        )
        dimensions = [name for name in ("trust", "audience") if name in permits]
        if len(dimensions) != 1 or not source or not target:
            table.fail("permits", "must have exactly one of trust and audience, with from and to")
        return Sanitizer(
            on=table.names("on", ("tool_input", "tool_output")),
            tags=table.names("tags"),
            source=source,
            target=target,
            **self._entry(table),
        )

    def unknown(self, table: TypedTable) -> list[tuple[str, Any, Place]]:
        """Warn of the keys of `table` that were not read, and return them."""
        found = list(table.unknown())
        for key, _, place in found:
            self.unknown_keys.setdefault(key, place)
            advice = "; move it above the first table" if key.split(".")[-1] == "include" else ""
            self.warnings.append(f"{place}: unknown key {key!r} {_IS_UNKNOWN}{advice}")
        return found

    def _entry(self, table: TypedTable) -> dict[str, Any]:
        """The fields that all entries have. It comes last, when every known key has been read."""
        name = table.required("name")
        self._later_keys(table)
        unknown = {key: value for key, value, _ in self.unknown(table)}
        return {
            "name": name,
            "place": table.place(),
            "path": table.path,
            "raw": table.data,
            "unknown": unknown,
        }

    def _later_keys(self, table: TypedTable) -> None:
        for key in _LATER_KEYS:
            if key in table:
                self.later_feature(key, table.place(key))

    def _implementation(self, table: TypedTable) -> str | None:
        table.get("hint", str)
        builtin, uses = table.get("builtin", str), table.get("uses", str)
        return builtin or uses

    def _readers(self, table: TypedTable, key: str, *, from_arguments: bool = False) -> Readers | None:
        if key not in table:
            return None
        entries = table.names(key)
        if not entries or "" in entries:
            table.fail(key, "must name at least one reader, and no empty one")
        if placeholders(entries) and not from_arguments:
            table.fail(key, "cannot take its readers from an argument")
        if len(entries) > 1 and ("public" in entries or placeholders(entries)):
            table.fail(key, "must list public, or a placeholder, alone")
        if entries.issuperset(LEVELS):
            table.fail(key, "can list only one of self and internal")
        return readers_of(entries)
