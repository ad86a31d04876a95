"""The answers about a policy that have more parts than their rows."""

from pathlib import Path

from appalens.api.result import Result


class Simulation(Result):
    """The changed and unchanged checks, with the other two parts of the answer."""

    opened: Result  # the flows that the old policy refused and the new one lets through
    fidelity: Result  # how well the old policy reproduces the record
    summary: tuple[str, str]  # a sentence on each


class PullRequest(Result):
    """Rows about an edit, with the page that puts it to a reviewer."""

    verdict: str  # in one sentence
    markdown: str


class Change(PullRequest):
    """A row for each thing that was to be fixed. It has not `passed` if an id, or everything, was refused."""

    patch: str | None  # None if nothing could be taken
    policy_file: Path | None  # that the patch is for; None if the policy's text came from the store
    tests: dict[str, str]  # the text of each file
    impact: Result  # the rows of `policy_impact`
