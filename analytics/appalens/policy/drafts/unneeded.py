"""What the needs of `policy tighten` share, but for repairs: the policy allows more than was used."""

from __future__ import annotations

from appalens.policy.comparison.directions import LOOSENS
from appalens.policy.drafts.draft import Need
from appalens.policy.drafts.option import Option


class Unneeded(Need):
    RUNTIMES_OWN = "mcp/appa/"  # the tools by which an agent takes a remedy or reports a problem

    def shortfall(self, option: Option) -> str | None:
        changes = option.step.changes
        if not changes or any(change.direction == LOOSENS for change in changes):
            return "it does not only tighten"
        return None if option.closes else "it closes nothing"
