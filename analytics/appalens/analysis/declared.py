"""Answers a question from its declaration and its SQL file alone."""

from __future__ import annotations

from appalens.analysis.grouping import By, Grouping
from appalens.analysis.scope import Scope
from appalens.notes import nothing_matches
from appalens.questions.question import Question
from appalens.store.database import Database
from appalens.table import Table


def answer(db: Database, scope: Scope, question: Question, *, by: By = None) -> Table:
    query = question.query
    assert query is not None, f"{question.name} declares no query"
    grouping = Grouping.for_question(question, by)
    rows = grouping.arrange(db, grouping.query(db, query.name, scope), *query.order)
    if rows.is_empty():
        notes = [nothing_matches(question.name.replace("_", " ")), *query.if_empty]
    else:
        notes = [caveat.text for caveat in query.caveats if caveat.when is None or rows[caveat.when].sum()]
    return Table.of(rows, *notes).declared_as(question)
