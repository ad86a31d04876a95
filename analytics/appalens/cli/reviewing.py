"""The maintenance review."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from appalens.cli.common import FILTERS, Invocation, app, command, say
from appalens.cli.loading import Local, progress_bar
from appalens.cli.policy_text import BatteriesDir, Generation, Host
from appalens.report.escape import for_terminal

if TYPE_CHECKING:
    from appalens.analysis.scope import FiltersButUntil

_Before = Annotated[
    str | None, typer.Option(metavar="SIDE", help="As in compare. Default: the second newest policy.")
]
_After = Annotated[
    str | None, typer.Option(metavar="SIDE", help="The side that findings are about. Default: the newest.")
]
_PolicyFiles = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="The newest policy; or twice, old then new. Default: those added."),
]
_Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The file of decisions. Default: appalens.toml.")
]


@command(app, filters=list(FILTERS))
def review(
    call: Invocation,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH...]", help="Telemetry to ingest first.")
    ] = None,
    local: Local = False,
    output: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write it as .html, .md or .json. Repeatable."),
    ] = None,
    previous: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The last review's JSON, to show what has changed.")
    ] = None,
    finding: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this finding, with all its evidence.")
    ] = None,
    config: _Config = None,
    before: _Before = None,
    after: _After = None,
    policy_file: _PolicyFiles = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Write the maintenance review: what to look at first, and whether the last change helped.

    The findings are printed. HTML is one file that opens with no network, Markdown fits a pull-request
    comment, and JSON is for programs. With the policies' text it adds causes, newly opened flows and
    suggestions. Findings that were decided as intended or later leave the top.

    Example: appalens review -o review.html --policy-file before.toml --policy-file after.toml
    """
    from appalens.api.reviewing import destination

    targets = [destination(path) for path in output or ()]
    if paths or local:
        with progress_bar() as progress:
            loaded = call.lens.ingest(paths or (), local=local, progress=progress)
        call.tell(loaded.notes)
    made = call.lens.review(
        before=before,
        after=after,
        policy_files=policy_file or (),
        config=config,
        previous=previous,
        finding=finding,
        brief=not targets and finding is None,
        batteries_dir=batteries_dir,
        generation=generation,
        host=host,
        **call.filters,
    )
    for target in targets:
        made.save(target)
    if call.is_laid_out and call.limit is None:
        _print(call, str(made), made.findings.notes)
    elif finding is not None and call.format == "json":
        _print(call, made.findings_to_json(), made.findings.notes)
    elif finding is not None and call.format == "markdown":
        _print(call, made.to_markdown(), ())
    else:
        call.show(made.findings)
    if targets:
        say(f"wrote {', '.join(map(str, targets))}")
    elif finding is None:
        say("Give -o review.html for the whole review, or --finding ID for one finding's evidence.")


def _print(call: Invocation, text: str, notes: Sequence[str]) -> None:
    print(text.rstrip("\n"))
    call.tell(notes)


@command(app, filters=[name for name in FILTERS if name != "until"])
def decide(
    call: Invocation,
    id: Annotated[str, typer.Argument(metavar="ID", help="A finding's id, as the review prints it.")],
    verdict: Annotated[
        Literal["intended", "fix", "later"],
        typer.Option("--as", help="intended and later take the finding out of the top."),
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for whoever reads the file next.")],
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="The last day on which the decision holds.")
    ] = None,
    review: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take the finding from this JSON review, not the store."),
    ] = None,
    config: _Config = None,
    before: _Before = None,
    after: _After = None,
    policy_file: _PolicyFiles = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Record in appalens.toml that a finding is intended, to fix, or for later.

    The file's comments stay. The finding comes back when the date passes, when it gets clearly worse, or
    when its meaning changes. Give the filters and policy files that the review had, or its JSON file.

    Example: appalens decide stuck_conversations:mcp/mail/send --as intended --reason "Mail stays inside."
    """
    made = call.lens.decide(
        id,
        verdict,
        reason,
        until=until,
        config=config,
        review=review,
        before=before,
        after=after,
        policy_files=policy_file or (),
        batteries_dir=batteries_dir,
        generation=generation,
        host=host,
        **cast("FiltersButUntil", call.filters),
    )
    if call.format != "table":
        call.show(made)
        return
    row = made.row(0, named=True)
    lines = [
        f"Decided in {row['file']}: {id} as {verdict}.",
        *(f"  covers {each}" for each in row["covers"] or ()),
    ]
    _print(call, "\n".join(map(for_terminal, lines)), made.notes)


@command(app, db=False)
def skill(
    call: Invocation,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="Where your agent looks for skills.")
    ] = Path(".agents/skills"),
) -> None:
    """Copy the skill that lets an agent run the maintenance cycle.

    It is in the Agent Skills format, treats reports as data, and leaves decisions and merges to a person.
    A copy that is already there is never replaced.

    Example: appalens skill -o .agents/skills
    """
    call.show(call.lens.skill(output))
