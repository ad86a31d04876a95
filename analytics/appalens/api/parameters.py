"""Reads what a method of `Lens` takes. Its checks, its `help()` and its command are all made from that."""

from __future__ import annotations

import difflib
import functools
import inspect
import typing
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from types import UnionType
from typing import Annotated, Any, Literal

from appalens.errors import UsageError, check_choice
from appalens.questions import catalog
from appalens.questions.options import ALL_FILTERS, Filters, Option
from appalens.questions.question import Question


@dataclass(frozen=True)
class Parameter:
    python: inspect.Parameter  # with its plain type as the annotation
    option: Option | None  # None if only Python has it

    @classmethod
    def of(cls, python: inspect.Parameter, hint: Any) -> Parameter:
        if typing.get_origin(hint) is not Annotated:
            return cls(python.replace(annotation=hint), None)
        plain_type, option = typing.get_args(hint)
        return cls(python.replace(annotation=plain_type), option)

    @property
    def name(self) -> str:
        return self.python.name

    @property
    def types(self) -> tuple[Any, ...]:
        """The members of its type, if that is a union."""
        hint = self.python.annotation
        return typing.get_args(hint) if typing.get_origin(hint) in (UnionType, typing.Union) else (hint,)

    @property
    def choices(self) -> tuple[str, ...]:
        literals = [each for each in self.types if typing.get_origin(each) is Literal]
        return tuple(choice for literal in literals for choice in typing.get_args(literal))

    @property
    def takes_several(self) -> bool:
        origins = map(typing.get_origin, self.types)
        return any(isinstance(origin, type) and issubclass(origin, Iterable) for origin in origins)

    @property
    def is_switched_off(self) -> bool:
        """Whether its flag is `--no-NAME`, and passes False."""
        return bool in self.types and self.python.default is not False

    @property
    def help_in_python(self) -> str:
        help = self.option.help if self.option else ""
        if self.is_switched_off:
            return f"If False: {help}"
        return f"{help} One or several." if self.takes_several else help

    @property
    def flag(self) -> str:
        if self.option is not None and self.option.flag is not None:
            return self.option.flag
        return ("--no-" if self.is_switched_off else "--") + self.name.replace("_", "-")


@functools.cache
def parameters_of(function: Callable[..., Any]) -> tuple[Parameter, ...]:
    """All but `self`. `**options: Unpack[...]` gives one for each key, but only the question's filters."""
    question = catalog.find(function.__name__)
    parameters = []
    for parameter in _written(function):
        if question is None:
            parameters.append(parameter)
        elif parameter.name == "by" and parameter.option and question.dimensions:
            help = f"{question.splits()} {parameter.option.help}"
            parameters.append(replace(parameter, option=replace(parameter.option, help=help)))
        elif not is_filter(parameter) or parameter.name in question.filters:
            parameters.append(parameter)
    return tuple(parameters)


def is_filter(parameter: Parameter) -> bool:
    return parameter in _keys_of(Filters)


def _written(function: Callable[..., Any]) -> Iterator[Parameter]:
    # The return type is left unevaluated: importing `Result` would load Polars, and slow down --help.
    for python in inspect.signature(function).parameters.values():
        if python.annotation is python.empty:  # self
            continue
        hint = python.annotation
        if isinstance(hint, str):
            hint = eval(hint, function.__globals__)
        if typing.get_origin(hint) is typing.Unpack:
            yield from _keys_of(*typing.get_args(hint))
        else:
            yield Parameter.of(python, hint)


@functools.cache
def _keys_of(typed_dict: Any) -> list[Parameter]:
    return [
        Parameter.of(inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None), hint)
        for key, hint in typing.get_type_hints(typed_dict, include_extras=True).items()
    ]


def checked_keywords(function: Callable[..., Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """`keywords` as `function` should get them. Raises `UsageError` for any that it cannot take."""
    parameters = {parameter.name: parameter for parameter in parameters_of(function)}
    question = catalog.find(function.__name__)
    checked = {}
    for name, value in keywords.items():
        if name in ALL_FILTERS and value is None:
            continue
        if name == "producer" and question is not None and question.producer is not None:
            if value != question.producer:
                raise UsageError(f"only {question.producer.upper()} records {question.words}, not {value!r}")
            continue
        if name not in parameters:
            raise UsageError(_why_refused(name, function.__name__, question, list(parameters)))
        if parameters[name].choices and value is not None:
            check_choice(name, value, parameters[name].choices)
        checked[name] = _names(name, value) if name in ("tool", "policy") else value
    return checked


def _why_refused(name: str, method: str, question: Question | None, known: list[str]) -> str:
    if name in ALL_FILTERS and question is not None and question.filters:
        return f"{question.words} cannot be filtered by {name}; the filters are {', '.join(question.filters)}"
    if close := difflib.get_close_matches(name, known, n=1):
        return f"unknown argument {name!r} to {method}; did you mean {close[0]!r}?"
    return f"unknown argument {name!r} to {method}; it takes {', '.join(known) or 'none'}"


def _names(name: str, value: object) -> str | list[str]:
    """One name, or a list of them. Any collection will do, such as a column of a result."""
    if isinstance(value, str):
        return value
    if isinstance(value, Iterable):
        value = list(value)
        if all(isinstance(each, str) for each in value):
            return value
    raise UsageError(f"{name} cannot be {value!r}; give a name or a list of names")
