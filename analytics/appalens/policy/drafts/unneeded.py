"""The needs of `policy tighten` beside broken guards: the policy allows more than the calls needed."""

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

    def affords(self, option: Option, tolerance: float) -> bool:
        """Whether the option is to be offered, for what it would have stopped."""
        return not option.fault and not option.price.stopped_conversations
