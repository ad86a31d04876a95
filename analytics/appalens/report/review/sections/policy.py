"""What the policy's text adds: the edit, the flows that it opened, and the causes of blocks."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from appalens.english import counted
from appalens.ingest.privacy.secrets import mask_secrets
from appalens.policy.model.policy import Policy
from appalens.report.review.facts import Facts
from appalens.report.review.model import Exhibit, Section
from appalens.report.review.policies import Policies
from appalens.report.review.sections import guards


def sections(facts: Facts, policies: Policies) -> Iterator[Section]:
    yield from guards.sections(policies)
    if policies.old and policies.new and policies.diff is not None:
        edits = counted(policies.diff.height, "edit")
        lead = f"From {policies.old.policy.root} to {policies.new.policy.root}: {edits}, apart from layout."
        if policies.simulated:
            lead += f" {policies.simulated.on_fidelity}"
        yield Section("policy_change", "Policy change", lead, list(_change(policies)))
    if policies.current:
        root, exhibits = policies.current.policy.root, list(_current(policies))
        if any(each.total_rows for each in exhibits):
            lead = f"Why {root} blocks calls. A block may be right."
            yield Section("policy", "Causes of blocks", lead, exhibits)
        if not policies.current.policy.paths:
            yield _stored_text(policies.current.policy)
    elif facts.extent["spans"] and "appa" in facts.producers and not policies.new:
        yield Section("policy", "Causes of blocks", _how_to_give_texts(facts))


def _stored_text(policy: Policy) -> Section:
    """Where no file has the policy, the line numbers in the review need a text to point to."""
    lines = policy.texts[policy.root].splitlines()
    numbered = "".join(f"{number:4}  {mask_secrets(line)}\n" for number, line in enumerate(lines, 1))
    lead = (
        f"The line numbers of {policy.root} are those of this text, which is in the store. For the lines of "
        "your own file, run the review in its folder or give it with --policy-file."
    )
    return Section("policy_text", "The policy's text", lead, listing=numbered)


def _how_to_give_texts(facts: Facts) -> str:
    if facts.later and facts.later.by_policy:
        return (
            "These need the policies' texts. Give --policy-file OLD --policy-file NEW, or run "
            "`appalens policy add`, to see causes, newly opened flows and edits."
        )
    return (
        "These need the policy's text. Give --policy-file FILE, or run `appalens policy add`, to see causes, "
        "flows and edits."
    )


def _change(policies: Policies) -> Iterator[Exhibit]:
    assert policies.old and policies.new and policies.diff is not None
    columns = "subject direction change old_place new_place"
    yield Exhibit.of(
        "diff", "What changed", policies.diff, columns, policies.diff_command(policies.old, policies.new)
    )
    if policies.flows is not None and policies.current is policies.new:
        yield Exhibit.of(
            "new_flows",
            "Newly opened flows that ran",
            policies.flows.filter(pl.col("new").fill_null(True)),
            "source sink label checks conversations new certainty",
            policies.command("flows"),
            notes=policies.flows.notes,
        )
    if policies.simulated:
        yield Exhibit.of(
            "simulated_flows",
            "What the new policy would have let through in the old one's traffic",
            policies.simulated.opened,
            "source sink label now checks conversations",
            policies.simulate_command(policies.old, policies.new, "opened"),
        )


def _current(policies: Policies) -> Iterator[Exhibit]:
    assert policies.causes is not None and policies.flows is not None
    yield Exhibit.of(
        "causes",
        "Each tool and cause",
        policies.causes,
        "explanation certainty checks conversations stuck_conversations",
        policies.command("explain --wide"),
    )
    if not policies.old:
        yield Exhibit.of(
            "flows",
            "Tools that ran after untrusted or private data was read",
            policies.flows,
            "source sink label checks conversations certainty",
            policies.command("flows"),
        )
