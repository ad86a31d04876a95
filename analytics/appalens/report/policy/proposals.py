"""`policy propose` as rows, and as a folder of patches and tests with an index."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import polars as pl

from appalens.policy.drafts.option import Option
from appalens.policy.drafts.patch import patch_of
from appalens.policy.drafts.price import Gain, Price, SideEffect, amount
from appalens.policy.drafts.propose import Outage, Proposal, Proposals
from appalens.policy.walking.traffic import Count
from appalens.report.escape import for_markdown
from appalens.report.policy import drafts, markdown
from appalens.table import Table

SHARED_TESTS = "shared-tests"
_INTRODUCTION = """\
A block may be the policy doing its job, so each list starts from no change and goes from the
safest option to the most permissive. Effects are simulated on the recorded order of calls."""
_FLOWS = ("flows", "other_flows", "untried_flows")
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


def publish(proposals: Proposals, path: Path | None) -> Table:
    """One row per option, from "no change" on, then one per outage. With a `path`, the files go there."""
    groups = [_rows(rank, group) for rank, group in enumerate(proposals.groups, 1)]
    notes = [*proposals.notes, *(_write(proposals, groups, path) if path else ())]
    rows = [row for group in groups for row in group]
    rows += [
        each._asdict() | {"kind": "repair_component", "change": each.advice} for each in proposals.outages
    ]
    if any(group.options for group in proposals.groups):
        notes.append(drafts.UNVERIFIED)
    elif not proposals.groups:
        notes.append(
            "No check is on record as blocked or undeclared and still undecided, so nothing is proposed."
        )
    return Table.of(drafts.frame(rows, _COLUMNS), *notes)


def _rows(rank: int, group: Proposal) -> list[dict[str, Any]]:
    need = group.need
    shared = {"rank": rank, "tool": need.subject, "problem": " + ".join(sorted(need.gaps))}
    shared |= need.count._asdict() | {"stuck_conversations": need.stuck_conversations}
    options = [_no_change(group), *map(_of_option, group.options)]
    return [shared | {"option": number} | each for number, each in enumerate(options)]


def _no_change(group: Proposal) -> dict[str, Any]:
    advice = " ".join([group.need.advice, *(f"Not drafted: {each}." for each in group.not_drafted)])
    row = {"kind": "no_change", "change": "no change", "evidence": group.need.evidence, "caution": advice}
    return row | dict.fromkeys(_FLOWS, ()) | _counts(Price({}))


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
        "flows": drafts.flows(meant),
        "other_flows": drafts.flows(flow for flow in tried if flow not in meant),
        "untried_flows": drafts.flows(option.impact.untried),
        "status": "unverified",
    }


def _counts(price: Price) -> dict[str, int]:
    return {f"{key}_{unit}": n for key in (*Gain, *SideEffect) for unit, n in price[key]._asdict().items()}


def _write(proposals: Proposals, groups: list[list[dict[str, Any]]], path: Path) -> list[str]:
    """Write the folder, and give the rows their paths. Returns notes."""
    folder = drafts.DraftsFolder(path, f"Proposed changes to {proposals.policy.root}", _INTRODUCTION)
    shared: dict[str, str] = {}
    for group, (first, *rows) in zip(proposals.groups, groups, strict=True):
        size = f"{amount(group.need.count)}, of which {first['stuck_conversations']:,} stayed stuck."
        tool, problem = for_markdown(first["tool"]), for_markdown(first["problem"])
        folder.index += [
            f"## {first['rank']}. {tool}: {problem}",
            f"{size}\n{for_markdown(first['evidence'])}",
        ]
        folder.index += ["### No change", for_markdown(first["caution"])]
        for option, row in zip(group.options, rows, strict=True):
            row.update(folder.add(f"### Option {row['option']}:", row, _files_of(option, row, shared)))
    if proposals.outages:
        folder.index += markdown.section("Failures that no rule caused")
        folder.index += markdown.bullets([_in_words(each) for each in proposals.outages])
    return folder.write(proposals.notes)


def _files_of(option: Option, row: drafts.Row, shared: dict[str, str]) -> dict[str, str]:
    """Its patch and its tests. Those that pass without the patch too are shared: `shared` has their names."""
    tool, kind = drafts.slug(row["tool"].partition("/")[2]), drafts.slug(row["kind"])
    folder = f"{row['rank']}-{tool}/{row['option']}-{kind}"
    files = {f"{folder}/{drafts.PATCH}": patch_of(option.before, option.policy)}
    wanted, *others = option.tests
    files[f"{folder}/wanted.appa"] = wanted.text
    for number, script in enumerate(others, 2):
        if script.shows_a_change:
            name = f"{folder}/{number:02}-{script.stem}.appa"
        else:
            name = shared.setdefault(script.text, f"{SHARED_TESTS}/{len(shared) + 1:02}-{script.stem}.appa")
        files[name] = script.text
    return files


def _in_words(outage: Outage) -> str:
    size = amount(Count(outage.checks, outage.conversations))
    return f"{outage.tool or 'Any tool'}, {outage.problem}, {size}: {outage.advice}."
