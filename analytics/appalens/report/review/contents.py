"""Which sections follow the findings, and in what order."""

from __future__ import annotations

from dataclasses import replace

from appalens.report.review.facts import Facts
from appalens.report.review.model import Section
from appalens.report.review.policies import Policies
from appalens.report.review.producers import review_of
from appalens.report.review.sections import annotators, comparing, policy, quality


def of_producers(facts: Facts) -> list[Section]:
    """The sections on the whole period. A producer with no records in scope has none."""
    return [section for name in facts.producers for section in review_of(name).sections(facts)]


def sections(facts: Facts, policies: Policies) -> list[Section]:
    """All sections in order, without the tables that have no rows."""
    found = [*comparing.sections(facts), *policy.sections(facts, policies), *facts.once(of_producers)]
    if "appa" in facts.producers:
        found += annotators.sections(facts)
    found.append(quality.section(facts))
    found = [replace(each, exhibits=[one for one in each.exhibits if one.total_rows]) for each in found]
    return sorted(
        found, key=lambda each: not each.exhibits
    )  # a section that only says what data is missing goes last
