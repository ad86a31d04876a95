"""Proposals as rows, and as a folder of patches and tests with an index."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from appalens.errors import InputError
from appalens.policy.comparison.openings import Opened
from appalens.policy.drafts.options import CONSTANT, Option, Problem
from appalens.policy.drafts.patch import patch_of
from appalens.policy.drafts.propose import Proposals
from appalens.policy.walking.traffic import Count
from appalens.policy.wording import counted
from appalens.report.escape import for_markdown
from appalens.table import Table

INDEX, MANIFEST, SHARED_TESTS = "index.md", ".appalens.json", "shared-tests"
UNVERIFIED = "Every draft is unverified until the real `appa replay` has run its tests on the patched policy."
_EFFECTS = {
    "freed": "frees {}",
    "maybe_freed": "may free {}",
    "remediable": "lets a person approve {}",
    "spared": "spares the annotator {}",
    "also_freed": "frees a further {} that other blocks held",
    "newly_blocked": "blocks a further {}",
    "maybe_blocked": "may block a further {}",
}
_FLOWS = ("flows", "other_flows", "untried_flows")
_QUALIFIERS = {"runs": "", "may_run": " (possibly)", "with_remedy": " (on approval)"}
_COLUMNS: dict[str, Any] = {
    "rank": pl.Int64,
    **dict.fromkeys(("tool", "problem"), pl.String),
    **dict.fromkeys(("checks", "conversations", "stuck_conversations", "option"), pl.Int64),
    **dict.fromkeys(("kind", "change", "evidence", "caution", "effect"), pl.String),
    **{f"{effect}_{unit}": pl.Int64 for effect in _EFFECTS for unit in Count._fields},
    **dict.fromkeys(_FLOWS, pl.List(pl.String)),
    **dict.fromkeys(("status", "patch"), pl.String),
    "tests": pl.List(pl.String),
    "id": pl.String,
}


def table(proposals: Proposals, folder: Path | None = None) -> Table:
    """One row per option, from "no change" on, then one per outage. Paths need a folder."""
    rows: list[dict[str, Any]] = []
    notes, shared_tests = list(proposals.notes), _shared_tests(proposals)
    for rank, problem in enumerate(proposals.problems, 1):
        shared = {"rank": rank, "tool": problem.tool, "problem": problem.name, **problem.count._asdict()}
        shared["stuck_conversations"] = problem.stuck_conversations
        unchanged = {"kind": "no_change", "change": "no change", "evidence": problem.evidence}
        advice = " ".join([problem.advice, *(f"Not drafted: {reason}." for reason in problem.undrafted)])
        rows.append(shared | _effect_columns({}) | unchanged | {"option": 0, "caution": advice})
        for number, option in enumerate(problem.options, 1):
            fix = option.fix
            row = {"option": number, "kind": fix.kind, "change": fix.change, "caution": fix.caution}
            row |= {"evidence": option.evidence, "effect": _effect(option), "id": problem.id_of(fix)}
            row |= {name: _flows(getattr(option, name)) for name in _FLOWS}
            if folder is not None:
                names = _names(rank, problem, number, shared_tests)
                patch_file, *tests = (str(folder / name) for name in names)
                row |= {"patch": patch_file, "tests": tests}
            rows.append(shared | _effect_columns(option.effect) | row | {"status": "unverified"})
    rows += [
        outage._asdict() | {"kind": "repair_component", "change": outage.advice}
        for outage in proposals.outages
    ]
    if any(problem.options for problem in proposals.problems):
        notes.append(UNVERIFIED)
    elif not proposals.problems:
        notes.append(
            "No check is on record as blocked or undeclared and still undecided, so nothing is proposed."
        )
    frame = pl.DataFrame([[row.get(name) for name in _COLUMNS] for row in rows], _COLUMNS, orient="row")
    return Table.of(frame, *notes)


def _effect_columns(effect: Mapping[str, Count]) -> dict[str, Any]:
    return dict.fromkeys(_FLOWS, ()) | {
        f"{name}_{unit}": value
        for name in _EFFECTS
        for unit, value in effect.get(name, Count(0, 0))._asdict().items()
    }


def _amount(count: Count) -> str:
    return f"{counted(count.checks, 'check')} in {counted(count.conversations, 'conversation')}"


def _effect(option: Option) -> str:
    return "; ".join(
        words.format(_amount(option.effect[name]))
        for name, words in _EFFECTS.items()
        if name in option.effect
    )


def _flows(flows: Iterable[Opened]) -> list[str]:
    """Each flow once, in the firmest way that it opens."""
    ways: dict[str, str] = {}
    for flow in flows:
        ways.setdefault(str(flow), _QUALIFIERS[flow.now])
    return [flow + way for flow, way in ways.items()]


def _shared_tests(proposals: Proposals) -> dict[str, str]:
    """By its text, the file of each test of a flow that stays closed. Most hold under several options."""
    options = [option for problem in proposals.problems for option in problem.options]
    scripts = {script.text: script for option in options for script in option.tests[1:]}
    return {
        text: f"{SHARED_TESTS}/{number:02}-{script.stem}.appa"
        for number, (text, script) in enumerate(scripts.items(), 1)
    }


def _names(rank: int, problem: Problem, number: int, shared_tests: Mapping[str, str]) -> list[str]:
    """The patch and the tests. Of a tool's name only letters and digits are used."""
    option = problem.options[number - 1]
    words = re.findall("[A-Za-z0-9]+", problem.tool.partition("/")[2])
    folder = f"{rank}-{'-'.join(words)[:60]}/{number}-{option.fix.kind.replace('_', '-')}"
    forbidden = [shared_tests[script.text] for script in option.tests[1:]]
    return [f"{folder}/change.patch", f"{folder}/wanted.appa", *forbidden]


def files(proposals: Proposals) -> dict[str, str]:
    policy, shared_tests = proposals.policy, _shared_tests(proposals)
    found = {INDEX: "\n".join(_index(proposals, shared_tests)) + "\n"}
    for rank, problem in enumerate(proposals.problems, 1):
        for number, option in enumerate(problem.options, 1):
            change = patch_of(policy, option.text)
            texts = [change, *(test.text for test in option.tests)]
            found |= zip(_names(rank, problem, number, shared_tests), texts, strict=True)
    return found


def _index(proposals: Proposals, shared_tests: Mapping[str, str]) -> Iterator[str]:
    text = for_markdown
    yield f"# Proposed changes to {text(proposals.policy.root)}\n"
    yield "A block may be the policy doing its job, so each list starts from no change and goes from the"
    yield "safest option to the most permissive. The options are alternatives: each patch is against the"
    yield "policy as it is now. Effects are simulated on the recorded order of calls.\n"
    yield f"{UNVERIFIED} A test in `{SHARED_TESTS}` holds"
    yield "under the options that list it. For one patch and one folder of tests with those you take:\n"
    yield "```text\nappalens policy change POLICY --take ID --take ID -o change\n```"
    for rank, problem in enumerate(proposals.problems, 1):
        yield f"\n## {rank}. {text(problem.tool)}: {text(problem.name)}\n"
        if problem.gaps != CONSTANT:
            yield f"{_amount(problem.count)}, of which {problem.stuck_conversations:,} stayed stuck."
        yield f"{text(problem.evidence)}\n\n### No change\n\n{text(problem.advice)}"
        for number, option in enumerate(problem.options, 1):
            patch_file, *tests = _names(rank, problem, number, shared_tests)
            yield f"\n### Option {number}: {text(option.fix.change)}\n"
            yield f"- Id: `{problem.id_of(option.fix)}`"
            yield f"- Evidence: {text(option.evidence)}\n- Simulated effect: {_effect(option)}."
            yield f"- Caution: {text(option.fix.caution)}"
            for heading, flows in (
                ("Flows that it is meant to open", option.flows),
                ("Other flows that it opens", option.other_flows),
            ):
                yield f"- {heading}:" + ("" if flows else " none in this traffic.")
                for flow, count in flows.items():
                    label = f", {flow.label}" if flow.label else ""
                    yield f"  - {text(str(flow))}{_QUALIFIERS[flow.now]}{label}: {_amount(count)}"
            if option.untried_flows:
                yield "- Flows that it opens and that no conversation has tried:"
                yield from (f"  - {text(flow)}" for flow in _flows(option.untried_flows))
            yield f"- [Patch]({patch_file}), and tests:"
            yield from (f"  - [{text(t.title)}]({name})" for t, name in zip(option.tests, tests, strict=True))
        yield from (f"\nNot drafted: {text(str(reason))}" for reason in problem.undrafted)
    if proposals.outages:
        yield "\n## Failures that no rule caused\n"
    for outage in proposals.outages:
        amount = _amount(Count(outage.checks, outage.conversations))
        tool = text(outage.tool or "Any tool")
        yield f"- {tool}, {text(outage.problem)}, {amount}: {text(outage.advice)}."
    if proposals.notes:
        yield "\n## Notes\n"
    yield from (f"- {text(note)}" for note in proposals.notes)


def write(folder: Path, texts: Mapping[str, str]) -> list[str]:
    """Replace what an earlier run wrote, and return those of its files that are gone.

    A file that anyone else wrote or changed is never touched.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder to -o")
    folder = folder.resolve()
    ours = _earlier_files(folder)
    for name in texts:
        path = folder / name
        if (
            path.resolve() != path
            or (path.exists() and name not in ours)
            or any(p.is_file() for p in path.parents)
        ):
            raise InputError(
                f"{path} is not as appalens wrote it; move it away, or give another folder to -o"
            )
    for name in ours:
        (folder / name).unlink()
    for parent in sorted({p for name in ours for p in Path(name).parents[:-1]}, reverse=True):
        if not any((folder / parent).iterdir()):
            (folder / parent).rmdir()
    digests = {name: _digest(text.encode()) for name, text in texts.items()}
    for name, text in {MANIFEST: json.dumps({"files": digests}, indent=1), **texts}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return sorted(ours.difference(texts))


def _earlier_files(folder: Path) -> set[str]:
    """The files that the manifest lists and that are still as they were written."""
    manifest = folder / MANIFEST
    try:
        if manifest.is_symlink():
            raise ValueError
        digests = dict(json.loads(manifest.read_bytes())["files"]) if manifest.exists() else {}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{manifest} is not as appalens wrote it; give another folder to -o") from None
    paths = {name: folder / name for name in digests if not Path(name).is_absolute()}
    return {
        name
        for name, path in paths.items()
        if path.resolve() == path and path.is_file() and _digest(path.read_bytes()) == digests[name]
    }


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
