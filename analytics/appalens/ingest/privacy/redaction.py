"""Hides what `--redact` and `--redact-field` ask for."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from itertools import compress, count
from typing import Any

from appalens.ingest.files import json_text
from appalens.ingest.privacy.field_roles import FieldRole, is_field_name, is_fixed, role
from appalens.ingest.privacy.secrets import replace_spans
from appalens.ingest.records import identity
from appalens.ingest.records.model import text_of

MARK = "[redacted]"
CHUNK = "appa.report.chunk"  # a piece of a report's snapshot, which can only be redacted as a whole

_MAY_BE_JSON = re.compile(r"\s*[\[{]")

# The producers' own names for spans, events, metrics and scopes, by which the model finds their records.
_OWN_NAME = re.compile(r"(appa|acp|awp)([._-][a-z]+)*|exception")

# AWP has several names for each of these, and the readers add their own. Hiding one alone would leave the
# value readable under the next, and would count one run or worker as two.
_SYNONYMS = (
    ("run_id", "awp.run.id", "parent_run_id", "sub_run_id", "refines"),
    ("worker", "worker_id", "agent", "agent_id", "awp.agent.id", "parent_worker"),
    ("tool", "tool_name", "awp.tool.name"),
    ("model", "awp.llm.model", "awp.agent.model", "manager_model", "worker_model"),
    ("workflow", "workflow_name", "workflow.name", "awp.workflow.name", "folder"),
)


class Redactor:
    """Redacts single values.

    `content` hides every match. `structure` does too, but leaves figures as they are and keeps different
    names different, so that counts and joins still work.
    """

    def __init__(self, patterns: Iterable[str], fields: Iterable[str]) -> None:
        self._patterns = [re.compile(pattern) for pattern in (*patterns, re.escape(MARK))]
        names = "|".join(map(re.escape, fields)) or "(?!)"
        self._field = re.compile(rf"(?:^|\.)(?:{names})$", re.IGNORECASE)
        self._member = re.compile(rf"""["'.](?:{names})\\*["']\s*:\s*""", re.IGNORECASE)
        self._synonyms = {
            name for group in _SYNONYMS if any(map(self._field.search, group)) for name in group
        }

    def names(self, field: str) -> bool:
        """Whether the user named this field, in full, by its last dotted parts or by a synonym."""
        return field in self._synonyms or bool(self._field.search(field))

    def content(self, value: Any, field: str = "") -> Any:
        if self.names(field):
            return MARK
        if isinstance(value, str):
            return self._matches(self._inside(value, self.content))
        if isinstance(value, dict):
            return {self.key(key): self.content(item, name) for key, name, item in self._labelled(value)}
        return [self.content(item) for item in value] if isinstance(value, list) else value

    def structure(self, value: Any, field: str = "") -> Any:
        """`value`, which was found under the key `field`, as it may be stored."""
        if isinstance(value, list | tuple):
            return [self.structure(item, field) for item in value]
        if not isinstance(value, str):
            if self.names(field):
                return None  # unknown, where a mark would be of the wrong type
            return self.members(value) if isinstance(value, dict) else value
        if not value or (is_fixed(field, value) and not self._field.fullmatch(field)):
            return value
        if role(field) is not FieldRole.NAME and (role(field) is not FieldRole.WORD or " " in value):
            return self.content(value, field)
        if isinstance(json_text.held_in(value), list):  # the items of appa.offer.ids join to appa.offer.id
            return self._inside(value, lambda items: self.structure(items, field))
        return _distinct(value, self.content(value, field))

    def members(self, value: dict[str, Any]) -> dict[str, Any]:
        return {self.key(key): self.structure(item, field) for key, field, item in self._labelled(value)}

    def name(self, value: str | None) -> str | None:
        """The name of a span, event, metric or scope."""
        if not value or _OWN_NAME.fullmatch(value):
            return value
        return _distinct(value, self.content(value))

    def key(self, key: str) -> str:
        """The name of an attribute or member."""
        return key if is_field_name(key) else _distinct(key, self._matches(key))

    def may_change(self, texts: list[str]) -> list[bool]:
        """For each text, False if it is sure to stay as it is under a field that the user did not name."""
        answers = [False] * len(texts)
        for search in (_MAY_BE_JSON.match, self._member.search, *(p.search for p in self._patterns)):
            for index in compress(count(), map(search, texts)):  # no loop in Python over all the texts
                answers[index] = True
        return answers

    def document(self, text: str, field: str) -> str:
        """JSON text that must stay readable as JSON."""
        if self.names(field) or json_text.held_in(text) is None:
            return json.dumps(self.content(text, field), ensure_ascii=False)
        return self._inside(text, self.structure)

    def _inside(self, text: str, redact: Callable[[Any], Any]) -> str:
        """JSON text with `redact` applied to its value, so that escapes hide nothing."""
        value = json_text.held_in(text)
        if value is None:
            return self._loose_members(text)
        try:
            hidden = redact(value)
        except RecursionError:
            return MARK
        return text if hidden == value else json.dumps(hidden, ensure_ascii=False, separators=(",", ":"))

    def _labelled(self, value: dict[str, Any]) -> Iterable[tuple[str, str, Any]]:
        """Each key, the field it stands for, and its value. Headers come as {name, value}."""
        label = text_of(value.get("name") or value.get("key")) or ""
        for key, item in value.items():
            yield key, label if key == "value" and self.names(label) else key, item

    def _loose_members(self, text: str) -> str:
        """Hide the named members in JSON that does not parse. If one has no end, the rest is dropped."""
        kept, at = "", 0
        while member := self._member.search(text, at):
            kept += f'{text[at : member.end()]}"{MARK}"'
            try:
                at = json.JSONDecoder().raw_decode(text, member.end())[1]
            except (ValueError, RecursionError):
                return kept
        return kept + text[at:]

    def _matches(self, text: str) -> str:
        """Every pattern is matched on the original text, so that overlapping matches are all hidden."""
        spans = (match.span() for pattern in self._patterns for match in pattern.finditer(text) if match[0])
        return replace_spans(text, spans, MARK)


def _distinct(original: str, hidden: str) -> str:
    """`hidden`, led by a hash of the original if it differs.

    The hash leads because long ids are shown cut short, and the mark has no brackets because ids go in lists.
    """
    if hidden == original:
        return original
    return f"{identity.digest(original)[:16]}~{hidden.replace(MARK, '***')}"
