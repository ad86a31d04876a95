"""Finds what the modules of this package declare."""

import importlib
import pkgutil
from functools import cache
from typing import TypeVar

from appalens import questions
from appalens.questions.question import Question

T = TypeVar("T")


@cache
def declared() -> tuple[Question, ...]:
    return _instances(Question, _modules())


def in_producers_folders(kind: type[T]) -> tuple[T, ...]:
    """Each folder of this package is one producer's."""
    return _instances(kind, [name for name in _modules() if name.rpartition(".")[0] != questions.__name__])


def _modules() -> list[str]:
    return [module.name for module in pkgutil.walk_packages(questions.__path__, f"{questions.__name__}.")]


def _instances(kind: type[T], modules: list[str]) -> tuple[T, ...]:
    found: list[T] = []
    for module in modules:
        values = vars(importlib.import_module(module)).values()
        found += [value for value in values if isinstance(value, kind) and value not in found]
    return tuple(found)


def find(name: str, view: str | None = None) -> Question | None:
    for question in declared():
        if question.name == name and question.view == view:
            return question
    return None


def get(name: str) -> Question:
    question = find(name)
    if question is None:
        raise LookupError(f"no module of appalens.questions declares {name}")
    return question
