"""The policies of one event log: their texts, their judges, and the values that depend on their ranks."""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache, partial

from appalens.ingest.formats.appa.eventlog import parsing
from appalens.ingest.formats.appa.eventlog.labels import stored_text
from appalens.ingest.formats.appa.eventlog.output import Output
from appalens.ingest.records import keyed
from appalens.ingest.records.check_values import HIDDEN, stand_in
from appalens.ingest.records.judging import Judge, Judges
from appalens.ingest.records.runtime_tables import RecordedText

REMEMBERED = 4096  # a log repeats few labels, answers and plans very often

_STAND_IN = re.compile(f"(?:@?hidden:)?{HIDDEN}[0-9a-f]+")
_QUOTED_NAME = re.compile(r"""(?=["']([^"'\\\x00-\x1f]+)["'])""")


# A team's machines run the same few texts, so a worker reads each once. Stand-ins depend on the secret.
@lru_cache(maxsize=16)
def _judge(judges: Judges, text: str, secret_id: str) -> Judge | None:
    return judges(text)


@lru_cache(maxsize=16)
def _spelled_names(text: str, secret_id: str) -> dict[str, str]:
    """All that the text has in quotes, by its stand-in. Such names are stored as they are."""
    return {stand_in(name): name for name in _QUOTED_NAME.findall(text)}


class RecordedPolicy:
    """One policy text, or the lack of one."""

    def __init__(self, key: str | None, text: str | None, judge: Judge | None, output: Output) -> None:
        self.key, self.text, self.judge, self.redacts = key, text, judge, output.redacts
        self._spelled = _spelled_names(text or "", keyed.secret_id())
        self.chain = judge.trust_chain if judge else ()
        remember = lru_cache(maxsize=REMEMBERED)
        self.label = remember(partial(parsing.label, chain=self.chain))
        self.held_label = remember(partial(parsing.held_label, chain=self.chain))
        self.annotation = remember(partial(parsing.annotation, chain=self.chain))
        self.evidence = remember(parsing.evidence)
        self.plan = remember(parsing.plan)
        self.name = remember(self._name)
        self.stored_text = remember(partial(stored_text, name=self.name))
        self.with_spelled_names = remember(self._with_spelled_names)

    def _name(self, name: str) -> str:
        return self._spelled_or(stand_in(name))

    def _spelled_or(self, hidden: str) -> str:
        name = self._spelled.get(hidden)
        return hidden if name is None or self.redacts(name) else name

    def _with_spelled_names(self, text: str) -> str:
        """So that a store on another machine, which has another secret, can still tell these names."""
        return _STAND_IN.sub(lambda found: self._spelled_or(found[0]), text)


class RecordedPolicies:
    def __init__(self, output: Output, judges: Judges | None) -> None:
        self._output, self._judges = output, judges
        self._texts: dict[str, str] = {}
        self._revisions: dict[str, tuple[str, int | None]] = {}
        self._by_key: dict[str | None, RecordedPolicy] = {}
        self._by_id: dict[str | None, RecordedPolicy] = {}

    def add_file(self, key: str, data: bytes) -> None:
        if hashlib.sha256(data).hexdigest() == key:
            self._texts[key] = data.decode(errors="replace")
        else:
            self._output.warn("a stored policy does not match its hash, and was left out")

    def add_revision(self, deployment: str, revision: int, key: str, published_ns: int | None = None) -> None:
        self._revisions[f"{deployment}@{revision}"] = (key, published_ns)

    def get(self, policy_id: str | None, key: str | None) -> RecordedPolicy:
        """The policy that checks with this id ran under. `key` names its file, if the root itself does."""
        if policy_id not in self._by_id:
            key, published_ns = self._revisions.get(policy_id or "", (key, None))
            policy = self._by_id[policy_id] = self._of_file(key)
            if policy_id and key and policy.text is not None:
                stored_id = self._output.name("appa.policy.id", policy_id)
                self._output.add(RecordedText(stored_id, key, policy.text, published_ns))
        return self._by_id[policy_id]

    def _of_file(self, key: str | None) -> RecordedPolicy:
        if key not in self._by_key:
            text = self._texts.get(key or "")
            judge = (
                _judge(self._judges, text, keyed.secret_id()) if self._judges and text is not None else None
            )
            if text is None:
                self._output.warn("it lacks the text of a policy, so some checks have no rule or gaps")
            elif self._judges and judge is None:
                self._output.warn(
                    "appalens cannot read one of its policies, so some checks have no rule or gaps"
                )
            self._by_key[key] = RecordedPolicy(key, text, judge, self._output)
        return self._by_key[key]
