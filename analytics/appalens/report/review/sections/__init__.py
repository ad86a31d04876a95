"""The sections that follow the findings."""

from __future__ import annotations

from dataclasses import replace

from appalens.report.review.facts import Facts
from appalens.report.review.model import Section
from appalens.report.review.policies import Policies
from appalens.report.review.sections import agents, annotators, appa, comparing, plain, policy, quality


def of_producers(facts: Facts) -> list[Section]:
    """The sections on the whole period. A producer with no records in scope has none."""
    makers = {"appa": appa.sections, "acp": agents.acp_sections, "awp": agents.awp_sections}
    found: list[Section] = []
    for producer in facts.producers:
        if producer in makers:
            found += makers[producer](facts)
        else:
            found += plain.sections(facts, producer)
    return found


def sections(facts: Facts, policies: Policies) -> list[Section]:
    """A table with no rows is left out."""
    found = [*comparing.sections(facts), *policy.sections(facts, policies), *of_producers(facts)]
    if "appa" in facts.producers:
        found += annotators.sections(facts)
    found.append(quality.section(facts))
    found = [replace(each, exhibits=[one for one in each.exhibits if one.total_rows]) for each in found]
    return sorted(found, key=lambda each: not each.exhibits)  # those that only say what is lacking go last
