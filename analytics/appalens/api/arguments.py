"""The one place where the arguments of the API's functions are spelled out and checked."""

from __future__ import annotations

import difflib
import functools
import inspect
import re
import typing
from collections.abc import Callable, Collection, Iterable
from types import SimpleNamespace
from typing import Any, TypeVar

from appalens.analysis.scope import Filters
from appalens.errors import AppalensError, UsageError
from appalens.questions import catalog
from appalens.questions.filters import FILTERS
from appalens.questions.question import Question

Returned = TypeVar("Returned")

_FILTERS_BY_NAME = ("tool", "policy")
_OPTION = re.compile(r"(?<![\w-])--([a-z][a-z-]*)")


def with_keywords(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """`function` with its arguments checked, and each key of its `**name: Unpack[...]` as a parameter.

    Type checkers read `Unpack`; `help()` and a notebook's completion read the signature.
    """
    signature = inspect.signature(function)
    last = list(signature.parameters.values())[-1]
    own = dict(signature.parameters)
    unpacked: dict[str, str] = {}
    if last.kind is inspect.Parameter.VAR_KEYWORD:
        unpacked = _unpacked(last, function)
        if not unpacked:  # it takes any keyword
            return function
        del own[last.name]
    question = catalog.find(function.__name__)
    offered = [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for key, annotation in unpacked.items()
        if key not in own and _takes(question, key)
    ]
    known = [name for name in (*own, *unpacked) if name != "self"]

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Returned:
        given = {}
        for keyword, value in keywords.items():
            name = _parameter(function.__name__, keyword, known)
            if name in own:
                given[name] = value
            elif value is not None:
                given[name] = _names(name, value) if name in _FILTERS_BY_NAME else value
        try:
            return function(*arguments, **given)
        except AppalensError as error:
            _name_the_arguments(error, known)
            raise

    vars(checked)["__signature__"] = signature.replace(parameters=[*own.values(), *offered])
    checked.__doc__ = _help(function, question, [parameter.name for parameter in offered])
    return checked


def _name_the_arguments(error: AppalensError, parameters: Collection[str]) -> None:
    """Say what the options in a message are called in Python. A traceback shows that; a command does not."""
    for option in dict.fromkeys(_OPTION.findall(str(error))):
        parameter = option.replace("-", "_")
        if option == "db":
            spelling = "the path given to appalens.open()"
        elif parameter in parameters:
            spelling = f"the argument {parameter}="
        else:
            continue
        note = f"In Python, --{option} is {spelling}."
        if note not in getattr(error, "__notes__", ()):  # one method can call another
            error.add_note(note)


def filters_for(question: Question, filters: Filters) -> Filters:
    """`filters` with the producer that `question` is about. Those that it cannot take are refused."""
    subject = question.name.replace("_", " ")
    for name, value in filters.items():
        if value is not None and name != "producer" and name not in question.filters:
            taken = ", ".join(question.filters)
            raise UsageError(f"{subject} cannot be filtered by {name}; the filters are {taken}")
    if question.producer is None:
        return filters
    if (producer := filters.get("producer")) not in (None, question.producer):
        raise UsageError(f"only {question.producer.upper()} records {subject}, not {producer!r}")
    return filters | {"producer": question.producer}


def _takes(question: Question | None, key: str) -> bool:
    return question is None or key not in FILTERS or key in question.filters


def _parameter(function: str, keyword: str, known: list[str]) -> str:
    """The parameter that `keyword` stands for."""
    if keyword in known:
        return keyword
    if close := difflib.get_close_matches(keyword, known, n=1):
        raise UsageError(f"unknown argument {keyword!r} to {function}; did you mean {close[0]!r}?")
    raise UsageError(f"unknown argument {keyword!r} to {function}; it takes {', '.join(known) or 'none'}")


def _names(name: str, value: object) -> str | list[str]:
    """One name, or a list of them. Any collection will do, such as a column of a result."""
    if isinstance(value, str):
        return value
    if isinstance(value, Iterable):
        value = list(value)
        if all(isinstance(each, str) for each in value):
            return value
    raise UsageError(f"{name} cannot be {value!r}; give a name or a list of names")


def _unpacked(parameter: inspect.Parameter, function: Callable[..., Any]) -> dict[str, str]:
    """The keys that `**parameter` takes, the filters first, each with its annotation."""
    # Only this annotation is evaluated: the others may name what is imported for type checkers alone.
    holder = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    hint = typing.get_type_hints(holder, inspect.unwrap(function).__globals__)[parameter.name]
    if typing.get_origin(hint) is not typing.Unpack:
        return {}
    (typed_dict,) = typing.get_args(hint)
    written = {
        key: getattr(each, "__forward_arg__", each) for key, each in typed_dict.__annotations__.items()
    }
    return {key: written[key] for key in (*FILTERS, *written) if key in written}


def _help(function: Callable[..., Any], question: Question | None, keys: Collection[str]) -> str:
    """The docstring, then what the question's declaration says about `by` and the filters."""
    paragraphs = [inspect.getdoc(function) or ""]
    if question is not None and question.dimensions:
        paragraphs.append(f"by: {question.splits()}")
    if lines := [f"  {name}: {FILTERS[name].help}" for name in keys if name in FILTERS]:
        paragraphs.append("\n".join(["Filters. A list of values means any of them.", *lines]))
    return "\n\n".join(paragraphs)
