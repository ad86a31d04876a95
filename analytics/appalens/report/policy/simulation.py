"""A simulation in Markdown, as a pull request shows it: what the change opens comes first."""

from __future__ import annotations

from appalens.report.escape import for_markdown
from appalens.report.tables import write_table
from appalens.report.terminal.policy import OPENED_HEADING, changed_checks
from appalens.report.terminal.screen import Screen
from appalens.table import Table


def write_markdown(screen: Screen, changes: Table, opened: Table, on_fidelity: str, on_opened: str) -> None:
    """No limit applies to the opened flows."""
    out = screen.out
    out.write(f"{for_markdown(OPENED_HEADING if opened.height else on_opened)}\n\n")
    if opened.height:
        write_table(opened, "markdown", out, opened.declaration)
        out.write("\n")
    sentence, changed = changed_checks(changes)
    out.write(f"{for_markdown(sentence)}\n\n")
    if changed.height:
        write_table(screen.first_rows(changed), "markdown", out, changes.declaration)
        out.write("\n")
    out.write(f"{for_markdown(on_fidelity)}\n")
