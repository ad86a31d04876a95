"""What the review knows of each producer: a module or folder of its name, with a `REVIEW`."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from importlib.util import find_spec

from appalens.ingest.producers import producer_named
from appalens.report.review.facts import Facts
from appalens.report.review.producers.base import ProducerReview
from appalens.store import model


@cache
def review_of(producer: str) -> ProducerReview:
    own = f"{__name__}.{producer_named(producer).identifier}"
    found: ProducerReview = import_module(own).REVIEW if find_spec(own) else ProducerReview(producer)
    return found


def has_records(facts: Facts, producer: str) -> bool:
    """Asking each absent producer its questions would take a twentieth of a small review.

    Metrics lie outside a producer's folder of the model, so one that can answer from them is always asked.
    """
    registered = producer_named(producer)
    if not registered.has_decision_metrics and model.is_empty(facts.db, registered.identifier):
        return False
    return review_of(producer).has_records(facts)
