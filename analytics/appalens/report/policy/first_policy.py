"""What `policy init` shows and writes: its rows, and a page on the rules and their cost."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from appalens.english import counted, listed
from appalens.ingest.local import POLICY_FILE
from appalens.policy.comparison.simulate import Simulated
from appalens.policy.config import FILE_NAME
from appalens.policy.drafts.patch import patch_of
from appalens.policy.guards.verify import Verdict
from appalens.policy.starting.first import Drafted
from appalens.policy.starting.rules import Care, NewRule
from appalens.report.policy import markdown
from appalens.report.policy.drafts import INDEX, PATCH
from appalens.report.tables import markdown_table

TESTS = "policy-tests"

_COLUMNS = pl.Schema(
    dict.fromkeys(("tool", "treatment"), pl.String)
    | dict.fromkeys(("rules", "checks", "stopped_checks"), pl.Int64)
    | {"if_confirmed": pl.String}
)
_RESULTS = {
    Care.UNTRUSTED_RESULT: "untrusted",
    Care.INTERNAL_RESULT: "internal",
    Care.CREDENTIAL_RESULT: "a credential",
}
_OBSTACLES = {
    Care.NEEDS_TRUST: "untrusted content",
    Care.NEEDS_PUBLIC_DATA: "private data",
    Care.NEEDS_NO_CREDENTIAL: "a credential",
}
_LIMITS = [
    "Tools are judged by their names, and commands by their text. Check each rule, and mark the tools that "
    "return private data or can send it out.",
    "A selector misses a command that is spelt in another way, and a script can do anything. After untrusted "
    "content, such a command still runs. A credential that is read by an unknown name is not noticed.",
    "A tool with no rule is refused. `appalens policy init appa.toml -o DIR` drafts the missing rules.",
    "appalens's own evaluator decided the guards and tests. Run `appalens policy test --replay` before you "
    "rely on them.",
]


def table(drafted: Drafted) -> pl.DataFrame:
    """A row for each tool that got rules."""
    by_tool: dict[str, list[NewRule]] = {}
    for rule in drafted.rules:
        by_tool.setdefault(rule.tool, []).append(rule)
    rows = []
    for tool, rules in by_tool.items():
        words = rules[0].treatment.words if len(rules) == 1 else "depends on its arguments"
        checks = stopped = None
        if drafted.tried:
            own = drafted.tried.changes.filter(tool=tool)
            checks, stopped = own["checks"].sum(), own.filter(change="now_blocked")["checks"].sum()
        looser = drafted.to_confirm.get(tool)
        rows.append((tool, words, len(rules), checks, stopped, looser and looser.words))
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def verdict(drafted: Drafted) -> str:
    if not drafted.rules:
        return f"{drafted.policy.root} already has a rule for each of these tools."
    tools = counted(len({rule.tool for rule in drafted.rules}), "tool")
    sentences = [f"Drafted {counted(len(drafted.rules), 'rule')} for {tools}."]
    judgements, unusable = drafted.verified
    if judgements or unusable:
        holding = sum(each.verdict is Verdict.HOLDS for each in judgements)
        sentences.append(f"Guards that hold: {holding} of {len(judgements) + len(unusable)}.")
    sentences += [f"“{guard.name}” names something that is unknown here." for guard in unusable]
    if drafted.failing_before:
        sentences.append(f"Of the others, {len(drafted.failing_before)} did not hold before either.")
    if drafted.tried:
        sentences += [drafted.tried.on_fidelity, drafted.tried.on_opened]
    return " ".join(sentences)


def files(drafted: Drafted, page: str) -> dict[str, str]:
    found = {INDEX: page} | {f"{TESTS}/{name}": test for name, test in drafted.tests.items()}
    if drafted.before is None:
        found[POLICY_FILE] = drafted.policy.texts[drafted.policy.root]
    elif drafted.rules:
        found[PATCH] = patch_of(drafted.before, drafted.policy)
    return found | {FILE_NAME: drafted.config_text} if drafted.config_text else found


def page(drafted: Drafted, notes: Sequence[str]) -> str:
    title = f"The rules that {drafted.before.root} lacks" if drafted.before else "A first policy"
    sections = {
        "What it would have cost": _cost(drafted.tried),
        "Claims to confirm": _claims(drafted),
        "Rules": _rules(drafted),
        "Guards": _guards(drafted),
    }
    parts = markdown.bold(verdict(drafted))
    for heading, section in sections.items():
        if paragraphs := list(section):
            parts += [*markdown.section(heading), *paragraphs]
    limits = "\n".join([*(f"- {each}" for each in _LIMITS), *markdown.bullets(notes)])
    return markdown.page(title, *parts, *markdown.section("Limits"), limits)


def _cost(tried: Simulated | None) -> Iterator[str]:
    if tried is None:
        yield "That is unknown: there are no transcripts to try it on."
        return
    rows = [
        (
            row["tool"],
            row["now"] if row["change"] == "now_blocked" else f"maybe: {row['now']}",
            f"{row['conversations']:,}",
            f"{row['checks']:,}",
            listed(row["calls"]),
            listed(row["causes"], most=3),
        )
        for row in tried.changes.filter(pl.col("change") != "unchanged").iter_rows(named=True)
    ]
    headings = ("Tool", "Outcome", "Conversations", "Calls", "Kinds of call", "Causes")
    yield markdown_table(headings, rows, (False, False, True, True, False, False)) if rows else "Nothing."


def _claims(drafted: Drafted) -> Iterator[str]:
    if drafted.to_confirm:
        yield (
            "Their server says that these tools only read. That would loosen their rules, so it was not "
            "taken. If you know it to be true, draft again with `--confirm TOOL`."
        )
        now = {rule.tool: rule.treatment.words for rule in drafted.rules}
        rows = [(tool, now[tool], looser.words) for tool, looser in drafted.to_confirm.items()]
        yield from markdown.table(("Tool", "Now", "If confirmed"), rows)


def _rules(drafted: Drafted) -> Iterator[str]:
    by_treatment: dict[tuple[str, Care], list[str]] = {}
    for rule in drafted.rules:
        by_treatment.setdefault(rule.treatment, []).append(rule.tool)
    rows = [
        (
            words,
            listed(dict.fromkeys(tools), most=len(tools)),
            _when_stopped(care),
            listed(_words_for(care, _RESULTS)),
        )
        for (words, care), tools in by_treatment.items()
    ]
    yield from markdown.table(("A call that", "Tools", "Needs an approval", "Its result is"), rows)
    if rows and drafted.before:
        yield "A call that needs an approval is refused, unless one of the policy's authorities may give it."
    if rows and drafted.before and drafted.before.wildcard:
        yield 'The annotator of "\\*" judged these tools until now. It no longer sees their calls.'


def _when_stopped(care: Care) -> str:
    if Care.NEEDS_APPROVAL in care:
        return "always"
    if (
        Care.NEEDS_TRUST | Care.UNTRUSTED_RESULT in care
        or Care.NEEDS_PUBLIC_DATA | Care.INTERNAL_RESULT in care
    ):
        return "always before OpenAPPA 0.44, which holds the call's own result against it"
    obstacles = _words_for(care, _OBSTACLES)
    return f"after {listed(obstacles, 'or')}" if obstacles else "never"


def _words_for(care: Care, words: Mapping[Care, str]) -> list[str]:
    return [word for flag, word in words.items() if flag in care]


def _guards(drafted: Drafted) -> Iterator[str]:
    judgements, unusable = drafted.verified
    rows = [(each.guard.name, each.verdict.value, each.reason or "") for each in judgements]
    rows += [(guard.name, "cannot be checked", str(error)) for guard, error in unusable.items()]
    yield from markdown.table(("Guard", "Verdict", "Reason"), rows)
    if drafted.repairs:
        yield "To keep your guards, the rules above were changed:"
        yield from markdown.bullets(drafted.repairs)
