"""A second thread, which works out what needs no policy's text while the first walks the traffic."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from appalens.report.review.contents import of_producers
from appalens.report.review.facts import Facts
from appalens.report.review.findings.rules import FactsRule
from appalens.report.review.search import rules_for


@contextmanager
def working_ahead(facts: Facts, *, with_sections: bool) -> Iterator[None]:
    """It only fills the answers of `facts`. What fails there is raised when it is asked for."""
    rules = [rule for rule in rules_for(facts) if isinstance(rule, FactsRule)]
    thread = ThreadPoolExecutor(1)
    thread.submit(lambda: facts.status)
    if with_sections:  # they need no comparison, with which the first thread begins
        thread.submit(facts.once, of_producers)
    for rule in reversed(rules):  # the first thread comes from the other end
        thread.submit(facts.once, rule.findings)
    try:
        yield
    finally:
        thread.shutdown(cancel_futures=True)
