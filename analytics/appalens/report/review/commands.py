"""The commands that reproduce a review's figures, quoted for a shell."""

from __future__ import annotations

import hashlib
import re
import shlex
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from appalens.analysis.scope import Scope
from appalens.report.values import short_policy

_DEFAULT_STORE = Path("appalens.duckdb")
_HAVE_OPTIONS = ("service", "env", "version")  # other attributes are given with --where


@dataclass(frozen=True)
class Commands:
    store: Path
    names: dict[str, str | None]  # each policy id, with the name that it is registered under

    def __call__(self, command: str, scope: Scope | None = None, *arguments: str, **options: object) -> str:
        """`command` is our own text; `arguments`, `options` and the filters of `scope` may be any."""
        given = {**(self._filters(scope) if scope else {}), **options}
        if self.store != _DEFAULT_STORE:
            given["db"] = self.store
        flags = [
            word
            for name, values in given.items()
            for value in (values if isinstance(values, list) else [values])
            if value is not None
            for word in (f"--{name}", quoted(str(value)))
        ]
        words = [quoted(argument) for argument in arguments]
        dashed = any(argument.startswith("-") for argument in arguments)
        return " ".join(["appalens", command, *([*flags, "--", *words] if dashed else [*words, *flags])])

    @property
    def storeless(self) -> Commands:
        """A copy that leaves out `--db`, for commands that need no store."""
        return replace(self, store=_DEFAULT_STORE)

    def filters(self, scope: Scope) -> dict[str, str]:
        """`scope` in words, by the name of each filter."""
        return {name: ", ".join(values) for name, values in self._filters(scope).items()}

    def _filters(self, scope: Scope) -> dict[str, list[str]]:
        """`scope` as options. A time such as 7d has become a date, so they mean the same next week."""
        found: dict[str, list[str]] = {}
        for name, time in (("since", scope.since), ("until", scope.until)):
            if time:
                found[name] = [time.isoformat().removesuffix("T00:00:00")]
        if scope.policies:
            named = defaultdict(list)
            for key in scope.policies:
                named[self.names.get(key) or key].append(key)
            found["policy"] = [self.policy(tuple(ids)) for ids in named.values()]
        if scope.tools:
            found["tool"] = list(scope.tools)
        for condition in scope.where:
            if (
                condition.attribute in _HAVE_OPTIONS
                and not condition.negated
                and condition.attribute not in found
            ):
                found[condition.attribute] = list(condition.values)
            else:
                found.setdefault("where", []).extend(condition.texts())
        return found

    def policy(self, ids: tuple[str, ...]) -> str:
        """The shortest word that `--policy` reads as `ids`."""
        name = self.names.get(ids[0])
        if name and (len(ids) > 1 or list(self.names.values()).count(name) == 1):
            return name
        short = short_policy(ids[0])
        return short if sum(key.startswith(short) for key in self.names) == 1 else ids[0]


def folder_for(parent: str, subject: str) -> str:
    """One for each subject, since a command replaces the drafts that it finds in its folder."""
    words = "-".join(re.findall("[A-Za-z0-9]+", subject))[:50]
    return f"{parent}/{words}-{hashlib.sha256(subject.encode()).hexdigest()[:6]}"


def quoted(word: str) -> str:
    """`word` for bash or zsh, with any control character spelled out so that it can be shown."""
    if word.isprintable() and "'" in word and set(word).isdisjoint('"$`\\!'):
        return f'"{word}"'
    if word.isprintable():
        return shlex.quote(word)
    spelled = (
        c if c.isprintable() and c not in "\\'" else "".join(f"\\{b:03o}" for b in c.encode(errors="replace"))
        for c in word
    )
    return f"$'{''.join(spelled)}'"
