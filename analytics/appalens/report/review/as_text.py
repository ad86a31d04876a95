"""The findings for a terminal."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Iterator, Sequence

from appalens.report.review import cells
from appalens.report.review.model import CAUTION, Content, Evidence, Exhibit, Finding
from appalens.report.terminal.aligned import aligned_lines

_MOST_OTHERS, _MOST_CHANGES, _MOST_EDIT_LINES = 5, 12, 10
_INDENT = "   "


def render(content: Content) -> str:
    blocks = _one_finding(content) if content.only_finding else _overview(content)
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def _overview(content: Content) -> Iterator[list[str]]:
    yield [*_scope(content), _wrapped(content.summary)]
    changed = [f"{label}: {line}" for label, line in cells.changes(content)]
    yield _list("Since the last review:", changed, _MOST_CHANGES)
    for rank, each in enumerate(content.findings, 1):
        yield [*_finding(rank, each), f"{_INDENT}$ {each.first_command}"]
    others = [each for each in content.more_findings if each.status == "open"]
    yield _list("Also:", [f"{each.title} ({each.size.words}) [{each.id}]" for each in others], _MOST_OTHERS)
    if content.unlisted:
        yield [cells.unlisted(content)]
    decided = [f"{each.title} [{each.id}]. {cells.memory(each)}" for each in content.decided]
    yield _list("Decided:", decided, _MOST_OTHERS)
    yield [_wrapped(line, "", "  ") for line in content.in_brief]
    if content.findings:
        yield [CAUTION, "To record what you decide (intended, fix or later):", f"$ {content.decide_command}"]


def _one_finding(content: Content) -> Iterator[list[str]]:
    [finding] = content.findings
    yield _scope(content)
    yield list(_finding(1, finding, is_alone=True))
    yield [_wrapped(finding.detail)]
    yield from ([_wrapped(f"{each.title}. {each.detail}")] for each in finding.symptoms)
    yield from _evidence([each.evidence for each in (finding, *finding.symptoms)])
    yield _commands("Reproduce:", cells.commands(finding))
    yield _commands("Next step:", [finding.next_command] if finding.next_command else [])
    yield [CAUTION]


def _scope(content: Content) -> list[str]:
    phrases = cells.scope_of(content)
    return [_wrapped(" · ".join(phrases))] if phrases else []


def _finding(rank: int, finding: Finding, *, is_alone: bool = False) -> Iterator[str]:
    yield _wrapped(finding.title, f"{rank}. ", _INDENT)
    sentences = [f"{cells.PRIORITIES[finding.severity]}; {cells.size(finding)}.", cells.memory(finding)]
    if finding.cause:
        sentences.append(f"Why: {finding.cause}")
    sentences += [f"Same cause: {symptom}" for symptom in cells.symptoms(finding)]
    sentences.append(f"Next: {finding.next_step}")
    yield from (_wrapped(sentence, _INDENT, _INDENT) for sentence in sentences if sentence)
    if finding.edit:
        yield _wrapped(f"The edit: {finding.edit.summary}", _INDENT, _INDENT)
        lines = cells.edit_lines(finding.edit, None if is_alone else _MOST_EDIT_LINES)
        yield from (f"{_INDENT * 2}{line}" for line in lines)
        yield _wrapped(f"Its cost: {finding.edit.cost} {finding.edit.caution or ''}", _INDENT, _INDENT)
    yield f"{_INDENT}Id: {finding.id}"


def _evidence(parts: Sequence[Evidence]) -> Iterator[list[str]]:
    """Symptoms of one cause share much of their evidence, which is shown once."""
    tables = {"\n".join(_table(each.exhibit)): None for each in parts if each.exhibit}
    reports = {report.untrusted_message: None for each in parts for report in each.reports}
    examples = {example.command: None for each in parts for example in each.examples}
    yield from ([table] for table in tables)
    yield [_wrapped(f"Reported (untrusted text): {message}") for message in reports]
    yield _commands("Example conversations:", list(examples))


def _table(exhibit: Exhibit) -> list[str]:
    table = cells.cells(exhibit)
    lines = aligned_lines(table.headings, table.rows, table.numeric)
    return [f"{cells.text(exhibit.title)}:", *lines, *filter(None, [table.cut])]


def _commands(title: str, commands: Sequence[str]) -> list[str]:
    return [title, *(f"$ {command}" for command in commands)] if commands else []


def _list(title: str, items: Sequence[str], most: int) -> list[str]:
    if not items:
        return []
    lines = [title, *(_wrapped(item, "- ", "  ") for item in items[:most])]
    if len(items) > most:
        lines.append(f"- and {len(items) - most:,} more in the review")
    return lines


def _wrapped(words: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        cells.text(words),
        width=max(60, min(shutil.get_terminal_size().columns - 1, 100)),
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
