"""The one place where the arguments of the API's functions are spelled out and checked."""

from __future__ import annotations

import difflib
import functools
import inspect
import typing
from collections.abc import Callable, Collection
from types import SimpleNamespace
from typing import Any, TypeVar

from appalens.analysis.scope import Filters
from appalens.errors import UsageError
from appalens.questions import catalog
from appalens.questions.filters import FILTERS
from appalens.questions.question import Question

Returned = TypeVar("Returned")


def with_keywords(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """`function` with each key of its `**name: Unpack[...]` as a keyword parameter of its own.

    Type checkers read `Unpack`; `help()` and a notebook's completion read the signature.
    """
    signature = inspect.signature(function)
    *own, last = signature.parameters.values()
    if last.kind is not inspect.Parameter.VAR_KEYWORD:
        return function
    keys = _unpacked(last, function)
    if not keys:
        return function
    added = [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None)
        for key in keys
        if key not in signature.parameters
    ]
    parameters = [*own, *added]
    known = [parameter.name for parameter in parameters if parameter.name != "self"]

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Returned:
        for keyword in keywords:
            if keyword not in known:
                raise _unknown(function.__name__, keyword, known)
        given = {key: value for key, value in keywords.items() if value is not None or key not in keys}
        return function(*arguments, **given)

    vars(checked)["__signature__"] = signature.replace(parameters=parameters)
    checked.__doc__ = _help(function, keys)
    return checked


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


def _unpacked(parameter: inspect.Parameter, function: Callable[..., Any]) -> list[str]:
    # Only this annotation is evaluated: the others may name what is imported for type checkers alone.
    holder = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    hint = typing.get_type_hints(holder, inspect.unwrap(function).__globals__)[parameter.name]
    if typing.get_origin(hint) is not typing.Unpack:
        return []
    (typed_dict,) = typing.get_args(hint)
    return list(typed_dict.__annotations__)


def _help(function: Callable[..., Any], keys: Collection[str]) -> str:
    """The docstring, then what the question's declaration says about `by` and the filters."""
    paragraphs = [inspect.getdoc(function) or ""]
    question = catalog.find(function.__name__)
    if question is not None and question.dimensions:
        paragraphs.append(f"by: {question.splits()}")
    filters = [name for name in keys if name in FILTERS and (question is None or name in question.filters)]
    if filters:
        lines = [f"  {name}: {FILTERS[name].help}" for name in filters]
        paragraphs.append("\n".join(["Filters. A list of values means any of them.", *lines]))
    return "\n\n".join(paragraphs)


def _unknown(function: str, keyword: str, known: list[str]) -> UsageError:
    if close := difflib.get_close_matches(keyword, known, n=1):
        return UsageError(f"unknown argument {keyword!r} to {function}; did you mean {close[0]!r}?")
    return UsageError(f"unknown argument {keyword!r} to {function}; it takes {', '.join(known)}")
