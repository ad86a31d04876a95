"""The sections that follow the findings."""

from __future__ import annotations

from dataclasses import replace

from appalens.report.review.facts import Facts
from appalens.report.review.model import Section
from appalens.report.review.policies import Policies
from appalens.report.review.sections import agents, annotators, appa, comparing, policy, quality


def sections(facts: Facts, policies: Policies) -> list[Section]:
    """A producer with no records in scope has no section, and a table with no rows is left out."""
    found = [*comparing.sections(facts), *policy.sections(facts, policies)]
    makers = {"appa": appa.sections, "acp": agents.acp_sections, "awp": agents.awp_sections}
    for producer in facts.producers:
        found += makers[producer](facts)
    if "appa" in facts.producers:
        found += annotators.sections(facts)
    found.append(quality.section(facts))
    found = [replace(each, exhibits=[one for one in each.exhibits if one.total_rows]) for each in found]
    return sorted(found, key=lambda each: not each.exhibits)  # those that only say what is lacking go last
