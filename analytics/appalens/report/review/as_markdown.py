"""The review as a pull-request comment: the top findings with their edits, and the others in a line each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from appalens.report.escape import for_markdown
from appalens.report.review import cells
from appalens.report.review.model import CAUTION, VERDICTS, Content, Finding
from appalens.report.tables import markdown_table

MOST_LINES, MOST_CHARACTERS = 200, 60_000  # GitHub takes 65,536 characters


class _Room(NamedTuple):
    items: int  # in a list
    edit_lines: int
    characters: int = cells.LONGEST_TEXT  # of one text or command


def render(content: Content) -> str:
    """Lists and edits get shorter until the text fits. The last size always does."""
    for room in (_Room(30, 40), _Room(12, 24), _Room(5, 16), _Room(3, 10), _Room(0, 5, 300)):
        found = "\n\n".join(_review(content, room)) + "\n"
        if found.count("\n") <= MOST_LINES and len(found) < MOST_CHARACTERS:
            break
    return found


def _review(content: Content, room: _Room) -> Iterator[str]:
    yield from _head(content)
    if changed := cells.changes(content):
        yield "### Since the last review"
        yield _list([f"**{label}:** {_prose(line, 400)}" for label, line in changed], max(room.items, 3))
    if content.warnings:
        yield _list([f"**Warning:** {_prose(each, room.characters)}" for each in content.warnings], 8)
    if primer := cells.primer(content):
        yield _prose(primer)
    for rank, finding in enumerate(content.findings, 1):
        yield from _finding(rank, finding, room)
    groups = {
        "More findings": [each for each in content.more_findings if each.status == "open"],
        "No longer seen": [each for each in content.more_findings if each.status == "gone"],
        "Decided": content.decided,
    }
    for title, findings in groups.items():
        if findings:
            yield f"<details><summary>{title} ({len(findings)})</summary>"
            yield _list([_briefly(each) for each in findings], room.items)
            yield "</details>"
    for section in content.sections:
        if section.snippet and room.items:
            yield f"<details><summary>{section.title}</summary>"
            yield f"{_prose(section.lead)}\n{_fenced('toml', section.snippet.rstrip())}\n</details>"
    if content.findings:
        verdicts = "; ".join(f"`{verdict}` if {meaning}" for verdict, meaning in VERDICTS.items())
        yield f"{CAUTION} Record what you decide as {verdicts}.\n{_command(content.decide_command, room)}"
    rest = "The HTML and JSON forms of this review also have the evidence and the tables."
    closing = [*content.in_brief[:10], cells.unlisted(content), *content.notes, rest]
    yield " ".join(_prose(sentence, room.characters) for sentence in closing if sentence)


def _head(content: Content) -> Iterator[str]:
    yield "## Maintenance review"
    yield " · ".join(map(for_markdown, cells.scope_of(content)))
    yield f"**{_prose(content.summary)}**"
    if content.headlines:
        values = [(each.label, *cells.headline(each)) for each in content.headlines]
        labels = [label for label, _, _ in values]
        figures = [f"**{value}** ({said})" if said else f"**{value}**" for _, value, said in values]
        yield markdown_table(labels, [figures], escape=str)  # our own words, with our own emphasis


def _finding(rank: int, finding: Finding, room: _Room) -> Iterator[str]:
    def labelled(label: str, words: str | None) -> list[str]:
        return [f"- **{label}:** {_prose(words, room.characters)}"] if words else []

    yield f"### {rank}. {_prose(finding.title, room.characters)}"
    lines = [
        f"- **{cells.PRIORITIES[finding.severity]}** · {_prose(cells.size(finding))} · `{finding.id}`",
        *labelled("Earlier", cells.memory(finding)),
        *labelled("What happened", finding.detail),
        *labelled("Why", finding.cause),
        *labelled("Same cause", " ".join(cells.symptoms(finding))),
        *labelled("Next", finding.next_step),
    ]
    if finding.edit:
        lines += [*labelled("The edit", finding.edit.summary), *labelled("Its cost", finding.edit.cost)]
        lines += labelled("Caution", finding.edit.caution)
        patch = [line[: room.characters] for line in cells.edit_lines(finding.edit, room.edit_lines)]
        lines += [_fenced("diff", "\n".join(patch))] if patch else []
    yield "\n".join([*lines, _command(finding.first_command, room)])


def _briefly(finding: Finding) -> str:
    priority = cells.PRIORITIES[finding.severity].lower()
    about = f"{priority}; {_prose(cells.size(finding))}; `{finding.id}`"
    return f"{_prose(finding.title, 300)} ({about}) {_prose(cells.memory(finding), 300)}".rstrip()


def _list(items: Sequence[str], most: int) -> str:
    rest = [f"{len(items) - most:,} more are in the HTML review."] if len(items) > most else []
    return "\n".join(f"- {item}" for item in (*items[:most], *rest))


def _command(command: str, room: _Room) -> str:
    """A command that was cut would do something else, so it is whole or left out."""
    if len(command) > 10 * room.characters:
        return "\nIts command is too long for a comment, and is in the HTML review."
    return _fenced("sh", command)


def _fenced(language: str, code: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{code}\n{fence}"


def _prose(words: str, length: int = cells.LONGEST_TEXT) -> str:
    """What is in backticks stays code, and the rest is escaped."""
    return "".join(
        f"`{part}`" if number % 2 else part.replace(part.strip(), for_markdown(part), 1)
        for number, part in enumerate(cells.prose_and_code(words, length))
    )
