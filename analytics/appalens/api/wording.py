"""Rewords a message for a reader in Python.

Errors and advice are written once, for the command line. Here `appalens runs --by agent` becomes
`runs(by="agent")`, and --top becomes top=.
"""

from __future__ import annotations

import re

from appalens.api.parameters import Parameter

# The parameters of each method of `Lens`, by its name. `Base` fills this as the methods are defined.
METHODS: dict[str, tuple[Parameter, ...]] = {}

# What Python has in place of the options that are no argument of a method.
_NO_ARGUMENT = {
    "--db": "the path in appalens.open()",
    "--db FILE": "appalens.open(FILE)",
    "--format json": "the result's rows",
    "--replay": "`policy_replay()`",
}
_COMMAND_OR_OPTION = re.compile(
    r"`(?:appalens )?(?P<command>[a-z][^`]*)`"
    r"|(?<![\w'\"-])(?P<flag>--[a-z][a-z-]*+|-o\b)(?!=)(?: (?P<value>[A-Z][A-Z.=]*(?<!\.)\b|\w+))?"
)


def in_python(text: str, method: str = "") -> str:
    """`text` with methods in place of commands. An option of several commands is read as `method`'s."""

    def reworded(found: re.Match[str]) -> str:
        if found["command"]:
            return _call(found["command"].split()) or found[0]
        flag, value = found["flag"], found["value"]
        if found[0] in _NO_ARGUMENT:
            return _NO_ARGUMENT[found[0]]
        if flag in _NO_ARGUMENT:
            return _then(_NO_ARGUMENT[flag], value)
        parameter = _parameter(flag, method)
        if parameter is None:
            return found[0]  # another program's option
        if bool not in parameter.types and value and _is_value(value, parameter):
            return _keyword(parameter, value)
        return _then(_keyword(parameter, ""), value)

    return _COMMAND_OR_OPTION.sub(reworded, text)


def _call(words: list[str]) -> str | None:
    """A command line as a call, or None if it is not one of appalens."""
    length = 2 if "_".join(words[:2]) in METHODS else 1
    method, rest = "_".join(words[:length]), iter(words[length:])
    if method not in METHODS:
        return None
    arguments = []
    for word in rest:
        if not word.startswith("-"):
            arguments.append(_literal(word))
        elif parameter := _parameter(word, method):
            arguments.append(_keyword(parameter, "" if bool in parameter.types else next(rest, "")))
        else:
            return None
    return f"`{method}({', '.join(arguments)})`"


def _parameter(flag: str, method: str) -> Parameter | None:
    wanted = "--output" if flag == "-o" else flag
    for parameters in (METHODS.get(method, ()), *METHODS.values()):
        for parameter in parameters:
            if parameter.option is not None and parameter.flag == wanted:
                return parameter
    return None


def _is_value(word: str, parameter: Parameter) -> bool:
    """Whether the word after an option is its value, or the sentence going on."""
    return word.isupper() or word.isdigit() or word in parameter.choices


def _keyword(parameter: Parameter, value: str) -> str:
    if bool in parameter.types:
        return f"{parameter.name}={not parameter.is_switched_off}"
    return f"{parameter.name}={_literal(value)}"


def _literal(word: str) -> str:
    return word if not word or word.isupper() or word.isdigit() else f'"{word}"'


def _then(text: str, next_word: str | None) -> str:
    return text if next_word is None else f"{text} {next_word}"
