"""Ties policy texts to policy ids, which cannot be computed from a file, and finds one from the other."""

from __future__ import annotations

import os
import re
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from appalens.analysis.deployments import History
from appalens.analysis.scope import Scope, policy_ids
from appalens.errors import InputError, UsageError
from appalens.ingest import local
from appalens.ingest.files import sqlite_file
from appalens.policy.comparison.diff import changes
from appalens.policy.loading.load import after_cap_gap, load_policy, load_texts
from appalens.policy.model.policy import Policy
from appalens.policy.model.releases import in_order, releases_of
from appalens.store.database import Database, sql_text
from appalens.table import Table

_HASH = re.compile("[0-9a-f]{64}")
_COLUMNS = {
    "policy_id": pl.String,
    "name": pl.String,
    "file": pl.String,
    "rules": pl.Int64,
    "checks": pl.Int64,
}


LoadOptions = Mapping[str, Any]  # any of batteries_dir, generation and host, as `load_policy` takes them
AS_WRITTEN: LoadOptions = {}


class _KnownPolicy(NamedTuple):
    policy_id: str
    name: str | None
    root: str | None
    files: dict[str, str] | None  # None unless registered
    generation: str | None
    host: str | None
    checks: int
    saw_cap: bool
    recorded: bool  # the text is the event log's, which the runtime composed from the user's files
    versions: list[str]  # of the runtimes that ran it, where telemetry tells them

    def load(self, reading: LoadOptions) -> Policy:
        """For a recorded text, the user's own file if it means the same, so that lines and patches fit."""
        for path in local.policy_files() if self.recorded else ():
            with suppress(InputError):  # it may be another project's, or half edited
                own = load_policy(path, **self._options(reading), batteries_dir=reading.get("batteries_dir"))
                if self.holds(own):
                    return _with_its_place(_as_it_ran(own, [self]), path)
        return _as_it_ran(self._stored(reading), [self])

    def holds(self, policy: Policy) -> bool:
        if self.files is None:
            return False
        if _content(self.files.values()) == _content(policy.texts.values()):
            return True
        return self.recorded and self._means_the_same(policy)

    def _means_the_same(self, policy: Policy) -> bool:
        reading = {"host": policy.host}
        try:
            own = load_texts(policy.texts, policy.root, **self._options(reading))
            stored = self._stored(reading)
            if self.saw_cap:
                stored, own = after_cap_gap(stored), after_cap_gap(own)
            return not changes(stored, own)
        except InputError:
            return False

    def _stored(self, reading: LoadOptions) -> Policy:
        return load_texts(self.files or {}, self.root or "", **self._options(reading))

    def _options(self, reading: LoadOptions) -> dict[str, Any]:
        return {
            "generation": reading.get("generation") or self.generation,
            "host": reading.get("host") or self.host,
        }


def _as_it_ran(policy: Policy, ran: Sequence[_KnownPolicy]) -> Policy:
    """The policy on the releases that telemetry says ran it, unless its text or its record rules them out."""
    if any(each.saw_cap for each in ran):
        policy = after_cap_gap(policy)
    if policy.is_version_known or not ran or not all(each.versions for each in ran):
        return policy
    releases = in_order(
        release for each in ran for version in each.versions for release in releases_of(version)
    )
    if not set(releases).issubset(policy.releases):
        return policy
    return replace(policy.on(releases), is_version_known=True)


def _with_its_place(policy: Policy, path: Path) -> Policy:
    if path.parent == Path():
        return policy
    place = f"{policy.root} is {path}, which means the same as the event log's text."
    return replace(policy, warnings=(*policy.warnings, place))


def _content(texts: Iterable[str]) -> list[str]:
    return [text.removeprefix("\ufeff").replace("\r\n", "\n").rstrip() for text in texts]


def _known(db: Database, ids: Sequence[str] | None = None) -> list[_KnownPolicy]:
    return [_KnownPolicy(*row) for row in db.rows("policy/known") if ids is None or row[0] in ids]


def registered(db: Database, ids: Sequence[str], reading: LoadOptions = AS_WRITTEN) -> Policy | None:
    """The text that was added for these ids. None if there is none, or if they have different texts."""
    found = [each for each in _known(db, ids) if each.files]
    policy = found[0].load(reading) if found else None
    return policy if policy and all(each.holds(policy) for each in found) else None


def has_text(db: Database, scope: Scope) -> bool:
    """Whether the store has the text of any policy that the calls in `scope` may have run under."""
    return scope.abilities.has_policies and any(each.files for each in _known(db, scope.policies))


def previous(db: Database, scope: Scope, policy: Policy, reading: LoadOptions = AS_WRITTEN) -> Policy | None:
    """The policy that this one replaced on the machines in `scope`, if its text is known."""
    if not scope.abilities.has_policies:
        return None
    ids = replaced(db, scope, policy)
    return registered(db, ids, reading) if ids else None


def replaced(db: Database, scope: Scope, policy: Policy) -> tuple[str, ...]:
    """The ids of what ran before `policy` did in `scope`, passing over any with the same text."""
    history, ids, passed = History(db, Scope(where=scope.where)), scope.policies or (), set()
    while (earlier := history.replaced_by(ids)) and earlier not in passed:
        if not all(each.holds(policy) for each in _known(db, earlier.ids)):
            return earlier.ids
        passed.add(earlier)
        ids = earlier.ids
    return ()


def find(db: Database, text: str | os.PathLike[str], reading: LoadOptions = AS_WRITTEN) -> Policy:
    """The policy in the file at `text` or, if there is no such file, the one registered under it."""
    if not Path(text).expanduser().is_file():
        try:
            ids = policy_ids(db, os.fspath(text))
        except UsageError:
            pass
        else:
            return _required(db, ids, reading)
    return load_policy(text, **reading)


def choose(
    db: Database, scope: Scope, file: str | os.PathLike[str] | None, reading: LoadOptions = AS_WRITTEN
) -> tuple[Policy, Scope]:
    """A policy's text and its traffic, where either may follow from the other or from the store."""
    if not scope.abilities.has_policies:
        if file is None:
            raise UsageError(
                f"no policy checked {scope.abilities.label}'s calls; give a policy's file to try on them, "
                "or draft one with `appalens policy init`"
            )
        return find(db, file, {**reading, "host": reading.get("host") or scope.producer}), scope
    known = _known(db)
    policy = None if file is None else find(db, file, reading)
    ids = scope.policies or tuple(each.policy_id for each in known if policy and each.holds(policy))
    if not ids:
        in_scope = {key for each in History(db, scope).policies for key in each.ids}
        used = [each for each in known if each.policy_id in in_scope] or [
            each for each in known if each.checks
        ]
        if len({each.name or each.policy_id for each in used}) > 1:
            listed = ", ".join(dict.fromkeys(each.name or _short(each.policy_id) for each in used[-5:]))
            raise UsageError(
                f"the store has checks under {len(used)} policies; give --policy, such as {listed}"
            )
        ids = tuple(each.policy_id for each in used)
    if policy is None:
        return _required(db, ids, reading), replace(scope, policies=ids)

    chosen = [each for each in known if each.policy_id in ids]
    same = next((each for each in chosen if each.holds(policy)), None)
    hinted = policy
    if same and (same.host or same.generation):
        generation = reading.get("generation") or same.generation
        hinted = load_texts(policy.texts, policy.root, generation=generation, host=policy.host or same.host)
    hinted = _as_it_ran(hinted, chosen)
    warnings = hinted.warnings
    if not same and any(each.files for each in chosen):
        source = "the event log holds" if any(each.recorded for each in chosen) else "was added"
        warnings += (f"{policy.root} differs from the text that {source} for this policy id.",)
    return replace(hinted, paths=policy.paths, warnings=warnings), replace(scope, policies=ids or None)


def _required(db: Database, ids: Sequence[str], reading: LoadOptions) -> Policy:
    if policy := registered(db, ids, reading):
        return policy
    if any(each.files for each in _known(db, ids)):
        raise UsageError(
            "this name covers policy ids with different texts; give one id, or the policy's file"
        )
    raise UsageError("no text was added for this policy; give its file, or run `appalens policy add` first")


def _short(policy_id: str) -> str:
    return policy_id[:12] if _HASH.fullmatch(policy_id) else policy_id


def read(
    path: Path, ids: Sequence[str], name: str | None, reading: LoadOptions
) -> tuple[dict[str | None, Policy], list[str]]:
    """What `add` takes from a policy file or an appa.db, and a note on each text that it cannot take."""
    if name is not None and (not name.strip() or ".." in name):
        raise UsageError("a name cannot be empty or hold '..', which `compare` reads as a range of time")
    if not (path.is_file() and sqlite_file.is_database(path)):
        policy = load_policy(path, **reading)
        return dict.fromkeys(ids or (None,), policy), list(policy.warnings)
    texts = _runtime_texts(path)
    if missing := [each for each in ids if sum(key.startswith(each) for key in texts) != 1]:
        raise UsageError(f"{missing[0]!r} is not the start of exactly one of the policy ids in {path}")
    found: dict[str | None, Policy] = {}
    notes = []
    for key, data in texts.items():
        if not ids or key.startswith(tuple(ids)):
            root = re.sub(r"[^\w@-]", "-", key[:12])
            try:
                text = {root: data.decode()}
                found[key] = load_texts(
                    text, root, generation=reading.get("generation"), host=reading.get("host")
                )
            except (InputError, UnicodeDecodeError) as error:
                notes.append(f"Policy {_short(key)} was left out: {error}")
    if not found:
        raise InputError(f"{path} holds no policy that appalens can read. {' '.join(notes[:1])}".strip())
    return found, notes


def _runtime_texts(path: Path) -> dict[str, bytes]:
    try:
        with closing(sqlite_file.connect(path)) as connection:
            rows = connection.execute(sql_text("policy/runtime_files")).fetchall()
    except sqlite3.Error as error:
        raise InputError(f"cannot read policies from {path} ({error}); give the runtime's appa.db") from None
    return {
        key.decode(errors="replace") if isinstance(key, bytes) else str(key): data or b""
        for key, data in rows
    }


def add(db: Database, policies: dict[str | None, Policy], name: str | None, reading: LoadOptions) -> Table:
    """Register each policy under its id, or under the store's only id where the key is None."""
    known = _known(db)
    added = {key: policy for given, policy in policies.items() for key in _full_ids(db, known, given)}
    with db.transaction():
        for key, policy in added.items():
            db.execute(
                "policy/add",
                policy_id=key,
                name=name,
                root=policy.root,
                paths=list(policy.texts),
                texts=list(policy.texts.values()),
                generation=reading.get("generation"),
                host=reading.get("host"),
                added_at=datetime.now(UTC).replace(tzinfo=None),
            )
    now = _known(db, list(added))
    rows = [
        (each.policy_id, each.name, each.root, len(added[each.policy_id].rules), each.checks) for each in now
    ]
    notes = [
        f"No check in the store carries the id {_short(each.policy_id)} yet."
        for each in now
        if not each.checks
    ]
    if others := [each for each in known if name and each.name == name and each.policy_id not in added]:
        notes.append(f"The name {name} also covers {', '.join(_short(each.policy_id) for each in others)}.")
    return Table.of(pl.DataFrame(rows, _COLUMNS, orient="row"), *notes)


def _full_ids(db: Database, known: list[_KnownPolicy], given: str | None) -> list[str]:
    """An id, a name, or the start of a hash. `prod@1` is no short form of `prod@12`."""
    ids = [each.policy_id for each in known]
    if given is None:
        if len(ids) != 1:
            raise UsageError(
                "give --id, the policy id that this text ran under; `appalens status` lists them"
            )
        return ids
    if not (given := given.strip()):
        raise UsageError("--id is empty; `appalens status` lists the policy ids")
    words = db.query("scope/policy_words").to_dicts()
    if any(given in (each["key"], *each["runtime_ids"]) for each in words):
        return list(policy_ids(db, given))
    matches = [key for key in ids if _HASH.fullmatch(key) and key.startswith(given.lower())]
    named = [each.policy_id for each in known if each.name == given]
    if given in ids:
        return [given]
    if named or not matches:
        return named or [given]
    if len(matches) > 1:
        raise UsageError(f"{given!r} begins {len(matches)} policy ids; give more of the id")
    return matches
