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


@cache
def every_figure() -> Question:
    """Declares all the figures of all questions. A figure's name has one unit, wherever it stands."""
    figures = {name: unit for question in declared() for name, unit in question.figures.items()}
    return Question(name="every_figure", figures=figures)


def in_producers_folders(kind: type[T]) -> tuple[T, ...]:
    """Each folder of this package is one producer's."""
    found = pkgutil.iter_modules(questions.__path__, f"{questions.__name__}.")
    folders = tuple(f"{module.name}." for module in found if module.ispkg)
    return _instances(kind, [name for name in _modules() if f"{name}.".startswith(folders)])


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
