"""Finds what the modules of this package declare."""

import importlib
import pkgutil
from functools import cache
from typing import TypeVar

from appalens import questions
from appalens.questions.question import Question

T = TypeVar("T")


def declared(kind: type[T]) -> list[T]:
    found: list[T] = []
    for module in pkgutil.walk_packages(questions.__path__, f"{questions.__name__}."):
        values = vars(importlib.import_module(module.name)).values()
        found += [value for value in values if isinstance(value, kind) and value not in found]
    return found


@cache
def _questions() -> dict[str, Question]:
    return {question.name: question for question in declared(Question)}


def find(name: str) -> Question | None:
    return _questions().get(name)


def get(name: str) -> Question:
    question = find(name)
    if question is None:
        raise LookupError(f"no module of appalens.questions declares {name}")
    return question
