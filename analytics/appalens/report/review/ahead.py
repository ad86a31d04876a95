"""A second thread, for the questions that need neither the comparison nor a policy's text."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from appalens.report.review.facts import Facts
from appalens.report.review.findings.incidents import believable_incidents
from appalens.report.review.sections import of_producers


@contextmanager
def working_ahead(facts: Facts, *, with_sections: bool) -> Iterator[None]:
    """It only fills the answers of `facts`. What fails there fails again, and is raised, when it is asked."""
    tasks: list[Callable[[Facts], object]] = [lambda own: own.status]
    if "appa" in facts.producers:
        tasks.append(lambda own: own.ask(believable_incidents))
    if with_sections:
        tasks.append(of_producers)
    with facts.for_another_thread() as own:
        thread = ThreadPoolExecutor(1)
        for task in tasks:
            thread.submit(task, own)
        try:
            yield
        finally:
            thread.shutdown(cancel_futures=True)
