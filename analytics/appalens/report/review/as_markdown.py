"""The review as a pull-request comment: the findings, with everything else folded."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from appalens.report.escape import for_markdown
from appalens.report.review.cells import (
    LONGEST_TEXT,
    PRIORITIES,
    cells,
    changes,
    commands,
    headline,
    memory,
    scope_of,
    size,
    symptoms,
    text,
    unlisted,
)
from appalens.report.review.model import CAUTION, Content, Exhibit, Finding
from appalens.report.tables import markdown_table

LIMIT = 60_000  # GitHub takes 65,536 characters

_OUR_CODE = re.compile(r"(`[\w ./=-]+`)")


def render(content: Content) -> str:
    """Tables lose rows until the text fits. As a last resort, only the top findings are left, in brief."""
    for rows in (20, 10, 5, 2, 0):
        if len(found := "\n\n".join(_review(content, rows)) + "\n") < LIMIT:
            return found
    brief = (
        f"{n}. {_md(each.title, 300)} ({_md(each.size.words, 100)})"
        for n, each in enumerate(content.findings, 1)
    )
    return "\n\n".join([*_head(content), *brief, CAUTION, "The rest is too long for a comment."]) + "\n"


def _head(content: Content) -> Iterator[str]:
    yield "## Maintenance review"
    yield " · ".join(map(for_markdown, scope_of(content)))
    yield f"**{_md(content.summary)}**"
    if content.headlines:
        values = [(each.label, *headline(each)) for each in content.headlines]
        labels = [label for label, _, _ in values]
        figures = [f"**{value}** ({said})" if said else f"**{value}**" for _, value, said in values]
        yield markdown_table(labels, [figures], escape=str)  # our own words, with our own emphasis


def _review(content: Content, rows: int) -> Iterator[str]:
    yield from _head(content)
    if changed := changes(content):
        yield "### Since the last review"
        yield "\n".join(f"- **{label}:** {_md(line, 400)}" for label, line in changed)
    yield from (f"Note: {_note(note)}" for note in content.notes)
    for rank, finding in enumerate(content.findings, 1):
        yield from _finding(rank, finding, rows)
    if content.findings:
        yield f"*{CAUTION}*"
    for status, title in (("open", "More findings"), ("gone", "No longer seen")):
        if others := [each for each in content.more_findings if each.status == status]:
            yield from _folded(f"{title} ({len(others)})", _briefly(others, rows))
    if content.decided:
        yield from _folded(f"Decided ({len(content.decided)})", _briefly(content.decided, rows=0))
    yield from filter(None, [unlisted(content)])
    for section in content.sections:
        tables = (block for exhibit in section.exhibits for block in _exhibit(exhibit, rows))
        # Each line of TOML begins with a key, a bracket or a quote, so none can close the fence.
        snippet = [f"```toml\n{section.snippet}```"] if section.snippet and rows else []
        yield from _folded(section.title, iter([_note(section.lead), *snippet, *tables]))


def _finding(rank: int, finding: Finding, rows: int) -> Iterator[str]:
    yield f"### {rank}. {_md(finding.title)}"
    yield f"**{PRIORITIES[finding.severity]}** · {_md(size(finding))} · `{finding.id}`"
    if remembered := memory(finding):
        yield _md(remembered)
    yield _md(finding.detail)
    if finding.cause:
        yield f"**Why:** {_md(finding.cause)}"
    yield from (f"**Same cause:** {_md(each)}" for each in symptoms(finding))
    yield f"**Next:** {_md(finding.next_step)}"
    yield from _folded("Evidence and commands", _evidence(finding, rows))


def _evidence(finding: Finding, rows: int) -> Iterator[str]:
    found = finding.evidence
    yield from ("Reproduce:", _fenced("\n".join(commands(finding))))
    if finding.next_command:
        yield from ("Next step:", _fenced(finding.next_command))
    if found.examples:
        yield from ("Example conversations:", _fenced("\n".join(each.command for each in found.examples)))
    for report in found.reports:
        yield f"> Reported (untrusted text): {_md(report.untrusted_message or '')}"
    if found.exhibit:
        yield from (block for block in _exhibit(found.exhibit, rows) if block != _fenced(finding.command))


def _briefly(findings: Sequence[Finding], rows: int) -> Iterator[str]:
    for each in findings:
        priority = PRIORITIES[each.severity].lower()
        yield f"**{_md(each.title)}** ({priority}; {_md(size(each))}; `{each.id}`)"
        if remembered := memory(each):
            yield _md(remembered)
        if rows:
            step = each.next_step if each.status == "open" else None
            parts = (
                ("", each.detail),
                ("Why: ", each.cause),
                ("Same cause: ", " ".join(symptoms(each))),
                ("Next: ", step),
            )
            yield " ".join(label + _md(words) for label, words in parts if words)
            yield _fenced("\n".join(commands(each)))


def _exhibit(exhibit: Exhibit, rows: int) -> Iterator[str]:
    yield f"**{_md(exhibit.title)}**"
    table = cells(exhibit, rows)
    if table.rows:
        yield markdown_table(table.headings, table.rows, table.numeric)
    if notes := [*filter(None, [table.cut if rows else "The rows are left out for length."]), *exhibit.notes]:
        yield " ".join(map(_note, notes[:8]))
    if exhibit.command:
        yield _fenced(exhibit.command)


def _folded(title: str, blocks: Iterator[str]) -> Iterator[str]:
    yield f"<details><summary>{title}</summary>"
    yield from blocks
    yield "</details>"


def _fenced(code: str) -> str:
    """Each line begins with `appalens`, so none can close the fence."""
    return f"```sh\n{code}\n```"


def _md(words: str, length: int = LONGEST_TEXT) -> str:
    return for_markdown(text(words, length))


def _note(note: str) -> str:
    """Notes set commands in backticks, and those stay code."""
    parts = _OUR_CODE.split(text(note))
    return "".join(
        part if n % 2 else part.replace(part.strip(), for_markdown(part), 1) for n, part in enumerate(parts)
    )
