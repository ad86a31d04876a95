"""The maintenance review."""

from pathlib import Path
from typing import Annotated

import typer

from appalens.cli.common import FILTERS, Call, app, command, say
from appalens.cli.loading import progress_bar
from appalens.cli.policy_text import BatteriesDir, Generation, Host


@command(app, filters=list(FILTERS))
def review(
    call: Call,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH...]", help="Telemetry to ingest first.")
    ] = None,
    output: Annotated[
        list[Path] | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write it as .html, .md or .json. Repeatable."),
    ] = None,
    before: Annotated[
        str | None, typer.Option(metavar="SIDE", help="As in compare. Default: the second newest policy.")
    ] = None,
    after: Annotated[
        str | None,
        typer.Option(metavar="SIDE", help="The side that findings are about. Default: the newest."),
    ] = None,
    policy_file: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="The newest policy; or twice, old then new. Default: those added."),
    ] = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Write the maintenance review: what to look at first, and whether the last change helped.

    The findings are printed. HTML is one file that opens with no network, Markdown fits a pull-request
    comment, and JSON is for programs. With the policies' text it adds causes, newly opened flows and
    suggestions.

    Example: appalens review -o review.html --policy-file before.toml --policy-file after.toml
    """
    from appalens.api.reviewing import destination

    targets = [destination(path) for path in output or ()]
    if paths:
        with progress_bar() as progress:
            loaded = call.lens.ingest(paths, progress=progress)
        for note in loaded.notes:
            say(f"note: {note}" if note.startswith("skipped") else f"warning: {note}")
    made = call.lens.review(
        before=before,
        after=after,
        policy_files=policy_file or (),
        batteries_dir=batteries_dir,
        generation=generation,
        host=host,
        **call.filters,
    )
    for target in targets:
        made.save(target)
    if call.format == "table":
        print(made)
        for note in made.findings.notes:
            say(f"note: {note}")
    else:
        call.show(made.findings)
    say(f"wrote {', '.join(map(str, targets))}" if targets else "Give -o review.html for the whole review.")
