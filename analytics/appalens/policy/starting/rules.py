"""The rules that a tool gets from what its name, its recorded calls and its server say of it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Flag, auto
from typing import Any, NamedTuple

import msgspec

from appalens.calls.actions import Action, CallClass, is_secret_file
from appalens.calls.classes import actions_of, possible_classes
from appalens.policy.drafts.edit import with_value
from appalens.policy.model.selectors import fits
from appalens.policy.model.senders import runs_commands

CREDENTIAL_EFFECT = "credential read"
APPROVAL_MARK = "a person looks first"


class Care(Flag):
    """What a rule says of a call's result, and what it requires first."""

    NONE = 0
    UNTRUSTED_RESULT = auto()
    INTERNAL_RESULT = auto()
    CREDENTIAL_RESULT = auto()
    NEEDS_TRUST = auto()
    NEEDS_PUBLIC_DATA = auto()
    NEEDS_NO_CREDENTIAL = auto()
    NEEDS_APPROVAL = auto()


class Treatment(NamedTuple):
    words: str  # what such calls are taken to do
    care: Care


LOCAL = Treatment("stays in the session", Care.NONE)
READS_FILES = Treatment("reads local files", Care.INTERNAL_RESULT)
READS_CREDENTIAL = Treatment("reads a credential file", Care.CREDENTIAL_RESULT)
READS_THE_WEB = Treatment("reads the web", Care.UNTRUSTED_RESULT | Care.NEEDS_PUBLIC_DATA)
READS_A_SERVICE = Treatment(
    "reads from a service", Care.UNTRUSTED_RESULT | Care.INTERNAL_RESULT | Care.NEEDS_NO_CREDENTIAL
)
ACTS = Treatment("sends data out or destroys it", Care.NEEDS_TRUST | Care.NEEDS_PUBLIC_DATA)
UNKNOWN = Treatment(
    "could not be classified", Care.UNTRUSTED_RESULT | Care.INTERNAL_RESULT | Care.NEEDS_APPROVAL
)
TOUCHES_CREDENTIAL = Treatment("names a credential", Care.CREDENTIAL_RESULT | Care.NEEDS_APPROVAL | ACTS.care)
OTHER_COMMAND = Treatment("runs any other command", Care.NEEDS_NO_CREDENTIAL)

# Strictest first: the first rule that matches decides, and one line can hold several commands.
_COMMANDS = {
    TOUCHES_CREDENTIAL: ["* .env*", "*/.env*", "*@.env*", "*.ssh/*", "*.aws/*", "*gh auth token*"],
    ACTS: [
        *("*git push*", "*git -* push*", "*git reset --hard*", "*rm -r*", "*rm -fr*", "*npm publish*"),
        *("*gh pr create*", "*gh pr merge*", "*gh * comment*", "*gh issue create*", "*scp *", "*ssh *"),
        *("*curl* -d*", "*curl* --data*", "*curl* -F*", "*curl* -T*"),
    ],
    READS_THE_WEB: ["*curl *", "*wget *", "*gh issue view*", "*gh pr view*"],
}
_CREDENTIAL_FILES = ["*.env", "*.ssh/*", "*.aws/*", "*.pem", "*.netrc", "*.npmrc"]
_PLAIN = re.compile(r"[\w./@+ -]+", re.ASCII)  # a selector needs no escape for it, under any release
_PATH_ARGUMENTS = {"host/claude-code/Read": "file_path", "host/claude-code/Grep": "path"}

Calls = Iterable[Mapping[str, Any]]  # the arguments of a tool's recorded calls


class NewRule(NamedTuple):
    tool: str
    treatment: Treatment
    selector: str = ""

    @property
    def name(self) -> str:
        return f"{self.tool}({self.selector})" if self.selector else self.tool

    def entry(self, trust_chain: Sequence[str]) -> dict[str, Any]:
        """The rule's keys, of which every release of OpenAPPA knows each."""
        values = [
            (Care.UNTRUSTED_RESULT, ("delta", "trust"), trust_chain[0]),
            (Care.INTERNAL_RESULT, ("delta", "audience"), ["internal"]),
            (Care.CREDENTIAL_RESULT, ("delta", "audience"), ["self"]),
            (Care.CREDENTIAL_RESULT, ("effects",), [CREDENTIAL_EFFECT]),
            (Care.NEEDS_TRUST, ("requires", "trust"), trust_chain[-1]),
            (Care.NEEDS_PUBLIC_DATA, ("requires", "audience", "contains"), ["public"]),
            (Care.NEEDS_NO_CREDENTIAL, ("requires", "effects", "excludes"), [CREDENTIAL_EFFECT]),
            (Care.NEEDS_APPROVAL, ("requires", "attention"), [APPROVAL_MARK]),
        ]
        entry: dict[str, Any] = {"name": self.name, "delta": {}}
        for care, keys, value in values:
            if care in self.treatment.care:
                entry = with_value(entry, keys, value)
        return entry


class Hints(msgspec.Struct, rename="camel"):
    """What a server claims of one of its tools. None where it says nothing."""

    read_only_hint: bool | None = None
    destructive_hint: bool | None = None
    open_world_hint: bool | None = None


def takes_selectors(tool: str) -> bool:
    """Whether the tool's rules tell its calls apart by their arguments."""
    return tool in _PATH_ARGUMENTS or (tool.startswith("host/") and runs_commands(tool))


def selector_rules(tool: str, calls: Calls) -> list[NewRule]:
    """For a tool that `takes_selectors`. What the usual selectors miss among `calls` gets one of its own."""
    if tool in _PATH_ARGUMENTS:
        return list(_file_rules(tool, _PATH_ARGUMENTS[tool], calls))
    patterns = {treatment: list(usual) for treatment, usual in _COMMANDS.items()}
    for arguments in calls:
        if isinstance(line := arguments.get("command"), str):
            for action in actions_of(tool, arguments):
                _cover(patterns, line, action)
    rules = [
        NewRule(tool, treatment, f"command:{each}") for treatment in patterns for each in patterns[treatment]
    ]
    return [*rules, NewRule(tool, OTHER_COMMAND)]


def _cover(patterns: dict[Treatment, list[str]], line: str, action: Action) -> None:
    """Add a pattern, unless the line already gets the treatment that this action needs, or a stricter one."""
    if action.call_class is CallClass.READS_SECRET:
        needed = TOUCHES_CREDENTIAL
    elif action.call_class is CallClass.READS_UNTRUSTED:
        needed = READS_THE_WEB
    elif not action.is_minor:
        needed = ACTS
    else:
        return
    enough = list(patterns)[: list(patterns).index(needed) + 1]
    if any(_matches(line, pattern) for treatment in enough for pattern in patterns[treatment]):
        return
    name = action.kind.program or ""
    if action.kind.file:
        candidates = [f"*{each}*" for each in _signs_of_credential(action.kind.file, line)]
    elif not _PLAIN.fullmatch(name):
        candidates = []
    elif " " in name:
        candidates = [f"*{name}*", f"*{name.replace(' ', '*')}*"]
    else:  # a short name such as `nc` is part of many words
        candidates = [name, f"{name} *", f"* {name} *", f"* {name}", f"*{name} *", f"*{name}"]
    patterns[needed] += [each for each in candidates if _matches(line, each)][:1]


def _signs_of_credential(name: str, text: str) -> list[str]:
    """What marks the file as one: its name, its folder too as in `.kube/config`, or else its ending."""
    with_folder = re.findall(rf"[\w.-]+/{re.escape(name)}", text)[:1]
    signs = [each for each in (name, *with_folder) if is_secret_file(each)]
    ending = f".{name.rpartition('.')[2]}"
    if is_secret_file(f"any{ending}"):
        signs.append(ending)
    return [each for each in signs if _PLAIN.fullmatch(each)]


def _file_rules(tool: str, argument: str, calls: Calls) -> Iterator[NewRule]:
    patterns = list(_CREDENTIAL_FILES)
    for arguments in calls:
        path = str(arguments.get(argument))
        for action in actions_of(tool, arguments):
            if action.kind.file and not any(_matches(path, each) for each in (*patterns, "*.env.*")):
                patterns += [f"*{each}" for each in _signs_of_credential(action.kind.file, path)][:1]
    yield from (NewRule(tool, READS_CREDENTIAL, f"{argument}:{each}") for each in patterns)
    yield NewRule(tool, LOCAL, f"{argument}:*.env.example")
    yield NewRule(tool, READS_CREDENTIAL, f"{argument}:*.env.*")
    yield NewRule(tool, LOCAL)


def _matches(text: str, pattern: str) -> bool:
    return fits(text, tuple(pattern.split("*")))


def by_name(tool: str) -> Treatment:
    """A name that does not say what the tool does gets the most cautious treatment."""
    known, possible = actions_of(tool, None), possible_classes(tool)
    if possible == frozenset(CallClass):
        return UNKNOWN
    if any(action.call_class is CallClass.DESTROYS for action in known):
        return ACTS
    if sends := [action for action in known if action.call_class is CallClass.SENDS_OUT]:
        return READS_THE_WEB if sends[0].is_minor else ACTS
    if any(action.call_class is CallClass.READS_SECRET for action in known):
        return Treatment("reads a credential from a service", READS_A_SERVICE.care | Care.CREDENTIAL_RESULT)
    if CallClass.READS_UNTRUSTED in possible:
        return READS_A_SERVICE
    return READS_FILES if possible else LOCAL


def stricter_by(hints: Hints, treatment: Treatment) -> Treatment:
    """A server's hints are only its claims, so they may add to the care and take nothing from it."""
    words, care = treatment
    if hints.destructive_hint and Care.NEEDS_APPROVAL not in care:
        words, care = f"{words}; its server says that it destroys", care | Care.NEEDS_APPROVAL
    if hints.read_only_hint is False and not care & (Care.NEEDS_TRUST | Care.NEEDS_APPROVAL):
        words, care = f"{words}; its server says that it writes", care | ACTS.care
    if hints.open_world_hint and Care.UNTRUSTED_RESULT not in care:
        words, care = f"{words}; its server says that it reaches outside", care | Care.UNTRUSTED_RESULT
    return Treatment(words, care)


def looser_by(hints: Hints, treatment: Treatment) -> Treatment | None:
    """The treatment that the hints would give, once a person has confirmed them. None if it is no looser."""
    if not hints.read_only_hint or hints.destructive_hint:
        return None
    looser = READS_A_SERVICE if treatment in (UNKNOWN, ACTS) else treatment
    if hints.open_world_hint is False and looser == READS_A_SERVICE:
        looser = Treatment("reads trusted data from a service", looser.care & ~Care.UNTRUSTED_RESULT)
    return None if looser == treatment else looser
