"""Made-up arguments that look like a real call. They are only candidates: the caller checks each one."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any

from appalens.policy.model import schemas
from appalens.policy.model.arguments import SCALAR, Holds, held_by, may_be_list, may_be_scalar
from appalens.policy.model.audiences import is_plain, placeholders, recipient_argument
from appalens.policy.model.policy import Policy, Rule
from appalens.policy.model.selectors import Glob, globs_of, pattern_of, texts_fitting

Wanted = Mapping[str, Sequence[Glob]]  # for each argument, patterns of which what it does must fit one

STRANGER = "stranger@example.org"  # a reader that no policy lists
_MOST_TRIED = 400
_PLAIN_VALUES = {
    Holds.SHELL_LINE: "make test",
    Holds.PATH: "/home/dev/app/notes.txt",
    Holds.URL: "https://example.org/page",
    Holds.RECIPIENT: STRANGER,
    Holds.TEXT: "example",
}
_USUAL_ARGUMENT = {
    "host/claude-code/Bash": "command",
    "host/claude-code/Monitor": "command",
    "host/claude-code/Read": "file_path",
    "host/claude-code/Edit": "file_path",
    "host/claude-code/Write": "file_path",
    "host/claude-code/WebFetch": "url",
    "host/claude-code/WebSearch": "query",
}


def candidates(
    tool: str, rules: Sequence[tuple[Policy, Rule]], wanted: Wanted | None = None
) -> Iterator[dict[str, Any]]:
    """Arguments that may match the selectors of all these rules and do what is `wanted`, likeliest first.

    The last rule's schema gives the other arguments.
    """
    wanted = wanted or {}
    selected: dict[str, list[tuple[Glob, ...]]] = {name: [] for name in wanted}
    for policy, rule in rules:
        for name, pattern in rule.selector.clauses:
            selected.setdefault(name, []).append(globs_of(pattern, policy.release))
    schema = rules[-1][1].schema if rules else None
    others: dict[str, Any] = schemas.example(schema) if schema else {}
    for policy, rule in rules:
        for name in sorted(arguments_naming_audiences(policy, rule)):
            others[name] = STRANGER if name == recipient_argument(rule.requires.contains) else "example"
    choices = [
        list(_values(tool, name, patterns, wanted.get(name, ()), schemas.argument_schema(schema, name)))
        for name, patterns in selected.items()
    ]
    usual = _USUAL_ARGUMENT.get(tool) if schema is None else None
    for values in islice(product(*choices), _MOST_TRIED):
        arguments = others | dict(zip(selected, values, strict=True))
        if usual and usual not in arguments:
            yield {usual: _PLAIN_VALUES[held_by(usual)]} | arguments
        yield arguments


def with_each_audience(
    arguments: Mapping[str, Any], rules: Sequence[tuple[Policy, Rule]]
) -> Iterator[dict[str, Any]]:
    """The arguments, and then the same with each other audience that an agent could name in them."""
    yield dict(arguments)
    recipients = {recipient_argument(rule.requires.contains) for _, rule in rules}
    names = {name for policy, rule in rules for name in arguments_naming_audiences(policy, rule)}
    for name in sorted(names):
        values = ["another"]  # the id of a collection
        if name in recipients:
            named = {reader for policy, _ in rules for reader in policy.readers if "$" not in reader}
            values = sorted(named, key=lambda reader: (not is_plain(reader), reader))
        yield from ({**arguments, name: value} for value in values)


def arguments_naming_audiences(policy: Policy, rule: Rule) -> set[str]:
    names = placeholders(rule.requires.contains) | placeholders(rule.delta.audience)
    if rule.annotator:
        names |= placeholders(policy.annotators[rule.annotator].audiences)
    return names


def _values(
    tool: str, name: str, selected: list[tuple[Glob, ...]], wanted: Sequence[Glob], schema: schemas.Schema
) -> Iterator[Any]:
    """Values for one argument. It must fit one alternative of each of the `selected` patterns."""
    pattern = pattern_of([*wanted, *(globs[0] for globs in selected)][0])
    holds = held_by(name, pattern)
    texts: list[str] = []
    for globs in islice(product(*selected), 8):
        for glob in wanted:
            texts += _texts(holds, globs, glob)
        if not wanted:
            texts += _texts(holds, globs, None)
    element = schema.get("items", schema)
    if "const" in element or "enum" in element:
        texts = [each for each in element.get("enum", [element.get("const")]) if isinstance(each, str)]
    elif length := element.get("minLength"):
        patterns = [globs[0] for globs in selected] + list(wanted[:1])
        texts += islice(texts_fitting(patterns, ["0" * length, ""]), 4)
    texts = list(dict.fromkeys(texts))
    if wanted and may_be_scalar(map("".join, wanted), schema):
        yield from map(json.loads, filter(SCALAR.fullmatch, map("".join, wanted)))
        if "type" in schema:
            yield schemas.example(schema)
    if schema.get("type") != "array":
        yield from texts
    if may_be_list(tool, name, pattern, schema):
        harmless = [_filled(holds, globs[0]) for globs in selected] or [_PLAIN_VALUES[holds]]
        yield from ([text] * max(schema.get("minItems", 1), 1) for text in texts[:4])
        yield from ([text, other] for text in texts[:4] for other in harmless)


def _texts(holds: Holds, selected: Sequence[Glob], wanted: Glob | None) -> Iterator[str]:
    globs = [*selected, wanted] if wanted else list(selected)
    plain = list(dict.fromkeys(_filled(holds, glob) for glob in globs))
    if holds is Holds.SHELL_LINE:
        yield from (line for glob in reversed(globs) for line in _as_several_commands(glob))
    yield from reversed(plain)
    if holds is Holds.SHELL_LINE:
        yield " && ".join(plain)
        yield " && ".join(reversed(plain))
        yield f"cd app && {plain[-1]}"
        yield f"cd app && {plain[-1]} && echo done"
        for glob in selected if wanted else ():
            yield f"; {plain[-1]}; ".join(glob)
    if holds is Holds.PATH and wanted:
        yield from _detours(plain[-1], selected, wanted)
    yield from islice(texts_fitting(globs, ("example", "0", "")), 9)


def _as_several_commands(glob: Glob) -> Iterator[str]:
    """For a pattern such as `*.env*git push*`, each of whose pieces starts a command or names a file."""
    pieces = glob[1:-1]
    if len(pieces) > 1 and all(re.match(r"[a-z][\w-]* (?!-)|\.", piece) for piece in pieces):
        line = " && ".join(_filled(Holds.SHELL_LINE, ("", piece, "")) for piece in pieces)
        yield from (line, line.replace("cat ", "head "))


def _detours(path: str, selected: Sequence[Glob], wanted: Glob) -> Iterator[str]:
    """Other spellings of a path: through a folder that a selector names, or round one."""
    folder, name = posixpath.split(path)
    for glob in selected:
        for upto in range(1, len(glob)):
            start = "/".join(glob[:upto]).replace("//", "/")
            start = posixpath.join("/", start if start.endswith("/") else f"{start}docs", "")
            yield start + posixpath.relpath(posixpath.join("/", path), start) + "".join(glob[upto:])
    if wanted[0] == "" and len(wanted) > 1 and wanted[1].startswith("/"):
        yield _filled(Holds.PATH, (wanted[1].removeprefix("/"), *wanted[2:]))
    yield f"/tmp/..{path}" if path.startswith("/") else f"./{path}"
    yield f"{folder}/./{name}"
    yield path.replace("/", "/./")


def _filled(holds: Holds, glob: Glob) -> str:
    """The glob with something natural for each star."""
    if not any(glob):
        return _PLAIN_VALUES[holds] if len(glob) > 1 else ""
    text = glob[0]
    for position, piece in enumerate(glob[1:], 1):
        is_last = position == len(glob) - 1
        text += _filler(holds, text, piece, is_last=is_last) + piece
    return text


def _filler(holds: Holds, before: str, after: str, *, is_last: bool) -> str:
    at_end = is_last and not after
    if holds is Holds.SHELL_LINE:
        return _shell_filler(before, after, at_end=at_end)
    if holds is Holds.PATH:
        if not before:
            return "/home/dev/app" if after.startswith("/") else "/home/dev/app/" + _stem_for(after)
        if before.endswith("/"):
            return "notes.txt" if at_end else "notes"
        return ""
    if holds is Holds.URL:
        if not before:
            return "" if after.startswith("http") else "https://example.org/"
        if before.endswith("://"):
            return "example.org/page" if at_end else "www"
        return "page" if before.endswith("/") else ""
    if holds is Holds.RECIPIENT and after.startswith("@"):
        return "someone"
    return "" if before[-1:].isalnum() or after[:1].isalnum() else "example"


def _stem_for(rest_of_name: str) -> str:
    """What comes before an extension such as `.pem`, but not before a name such as `.env` or `.ssh/`."""
    return "notes" if re.fullmatch(r"\.(?!env)\w{1,4}", rest_of_name) else ""


def _shell_filler(before: str, after: str, *, at_end: bool) -> str:
    if not before:  # a file's name needs a program that reads it
        return "" if re.match(r"[a-z][a-z0-9-]*(?: |$)", after) else "cat "
    if before.endswith("/"):
        return "notes.txt" if at_end else "self/"
    if at_end:
        if before.split()[:1] in (["curl"], ["wget"]) and "://" not in before:
            return f"{'' if before.endswith(' ') else ' '}{_PLAIN_VALUES[Holds.URL]}"
        return "example" if before.endswith(" ") else ""
    if before.endswith(" -"):
        return "C app"
    if after.startswith("@"):
        return f"{'' if before.endswith(' ') else ' '}-d "
    if before.endswith(" "):
        return "example" if after.startswith(" ") else ""
    return "" if after.startswith(" ") else " "
