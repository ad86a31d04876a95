"""Finds the questions that the modules of this package declare."""

import importlib
import pkgutil
from functools import cache

from appalens import questions
from appalens.questions.question import Question


@cache
def declared() -> tuple[Question, ...]:
    found: list[Question] = []
    for module in pkgutil.iter_modules(questions.__path__, f"{questions.__name__}."):
        values = vars(importlib.import_module(module.name)).values()
        found += [value for value in values if isinstance(value, Question) and value not in found]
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
