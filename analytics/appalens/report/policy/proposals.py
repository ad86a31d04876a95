"""`policy propose` as rows, and as a folder of patches and tests with an index."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from appalens.policy.comparison.openings import Opened
from appalens.policy.drafts.option import Option
from appalens.policy.drafts.patch import patch_of
from appalens.policy.drafts.price import Gain, Price, SideEffect, amount
from appalens.policy.drafts.propose import Proposal, Proposals
from appalens.policy.walking.traffic import Count
from appalens.report.escape import for_markdown
from appalens.report.policy import drafts
from appalens.table import Table

SHARED_TESTS = "shared-tests"
_FLOWS = ("flows", "other_flows", "untried_flows")
_QUALIFIERS = {"runs": "", "may_run": " (possibly)", "with_remedy": " (on approval)"}
_COLUMNS: dict[str, Any] = {
    "rank": pl.Int64,
    **dict.fromkeys(("tool", "problem"), pl.String),
    **dict.fromkeys(("checks", "conversations", "stuck_conversations", "option"), pl.Int64),
    **dict.fromkeys(("kind", "evidence"), pl.String),
    **drafts.COLUMNS,
    **{f"{effect}_{unit}": pl.Int64 for effect in (*Gain, *SideEffect) for unit in Count._fields},
    **dict.fromkeys(_FLOWS, pl.List(pl.String)),
    "status": pl.String,
    **drafts.FILE_COLUMNS,
}


def table(proposals: Proposals, folder: Path | None = None) -> Table:
    """One row per option, from "no change" on, then one per outage. Paths need a folder."""
    rows: list[drafts.Row] = []
    names = _files_by_option(proposals) if folder else {}
    for rank, group in enumerate(proposals.groups, 1):
        shared = _of_group(rank, group)
        rows.append(shared | _no_change(group))
        for number, option in enumerate(group.options, 1):
            paths = drafts.file_columns(folder, names[option]) if folder else {}
            rows.append(shared | {"option": number} | _of_option(option) | paths)
    rows += [
        each._asdict() | {"kind": "repair_component", "change": each.advice} for each in proposals.outages
    ]
    notes = list(proposals.notes)
    if any(group.options for group in proposals.groups):
        notes.append(drafts.UNVERIFIED)
    elif not proposals.groups:
        notes.append(
            "No check is on record as blocked or undeclared and still undecided, so nothing is proposed."
        )
    return Table.of(drafts.frame(rows, _COLUMNS), *notes)


def _of_group(rank: int, group: Proposal) -> dict[str, Any]:
    need = group.need
    row = {"rank": rank, "tool": need.subject, "problem": " + ".join(sorted(need.gaps))}
    return row | need.count._asdict() | {"stuck_conversations": need.stuck_conversations}


def _no_change(group: Proposal) -> dict[str, Any]:
    advice = " ".join([group.need.advice, *(f"Not drafted: {each}." for each in group.not_drafted)])
    row = {"option": 0, "kind": "no_change", "change": "no change", "evidence": group.need.evidence}
    return row | {"caution": advice} | dict.fromkeys(_FLOWS, ()) | _counts(Price({}))


def _of_option(option: Option) -> dict[str, Any]:
    """The flows that it is meant to open lead to the blocked tool, from the sources that it is about."""
    need, tried = option.need, option.impact.tried
    usual = {None, *(option.draft.sources or need.tools)}
    meant = [flow for flow in tried if flow.sink == need.subject and flow.source in usual]
    return {
        "kind": option.draft.kind,
        "evidence": option.draft.evidence,
        **drafts.columns(option),
        **_counts(option.price),
        "flows": _flows(meant),
        "other_flows": _flows(flow for flow in tried if flow not in meant),
        "untried_flows": _flows(option.impact.untried),
        "status": "unverified",
    }


def _counts(price: Price) -> dict[str, int]:
    return {f"{key}_{unit}": n for key in (*Gain, *SideEffect) for unit, n in price[key]._asdict().items()}


def _flows(flows: Iterable[Opened]) -> list[str]:
    """Each flow once, in the firmest way that it opens."""
    ways: dict[str, str] = {}
    for flow in flows:
        ways.setdefault(str(flow), _QUALIFIERS[flow.now])
    return [flow + way for flow, way in ways.items()]


def _files_by_option(proposals: Proposals) -> dict[Option, dict[str, str]]:
    """The texts of its patch and its tests, by name. Most tests but the first hold under several options."""
    found: dict[Option, dict[str, str]] = {}
    shared: dict[str, str] = {}
    for rank, group in enumerate(proposals.groups, 1):
        for number, option in enumerate(group.options, 1):
            tool, kind = drafts.slug(group.need.subject.partition("/")[2]), drafts.slug(option.draft.kind)
            folder, (wanted, *others) = f"{rank}-{tool}/{number}-{kind}", option.tests
            patch = patch_of(proposals.policy, option.policy)
            found[option] = {f"{folder}/{drafts.PATCH}": patch, f"{folder}/wanted.appa": wanted.text}
            for script in others:
                name = shared.setdefault(
                    script.text, f"{SHARED_TESTS}/{len(shared) + 1:02}-{script.stem}.appa"
                )
                found[option][name] = script.text
    return found


def files(proposals: Proposals) -> dict[str, str]:
    by_option = _files_by_option(proposals)
    index = "\n".join(_index(proposals, by_option)) + "\n"
    return {drafts.INDEX: index} | {name: text for each in by_option.values() for name, text in each.items()}


def _index(proposals: Proposals, by_option: dict[Option, dict[str, str]]) -> Iterator[str]:
    yield f"# Proposed changes to {for_markdown(proposals.policy.root)}\n"
    yield "A block may be the policy doing its job, so each list starts from no change and goes from the"
    yield "safest option to the most permissive. Effects are simulated on the recorded order of calls.\n"
    yield f"{drafts.UNVERIFIED} {drafts.HOW_TO_TAKE}"
    for rank, group in enumerate(proposals.groups, 1):
        row = _of_group(rank, group) | _no_change(group)
        yield f"\n## {rank}. {for_markdown(row['tool'])}: {for_markdown(row['problem'])}\n"
        yield f"{amount(group.need.count)}, of which {row['stuck_conversations']:,} stayed stuck."
        yield f"{for_markdown(row['evidence'])}\n\n### No change\n\n{for_markdown(row['caution'])}"
        for number, option in enumerate(group.options, 1):
            yield from drafts.in_markdown(
                _of_option(option), f"### Option {number}:", list(by_option[option])
            )
    if proposals.outages:
        yield "\n## Failures that no rule caused\n"
    for each in proposals.outages:
        size = amount(Count(each.checks, each.conversations))
        yield "- " + for_markdown(f"{each.tool or 'Any tool'}, {each.problem}, {size}: {each.advice}.")
    yield from drafts.notes_in_markdown(proposals.notes)
