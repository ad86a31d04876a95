"""The commands that do more than print their method's rows. Those under `policy` are in policy.py."""

from __future__ import annotations

import logging
import os
import shlex
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Literal

import appalens
from appalens.api.base import listed
from appalens.api.bundled import CODING_FOLDER
from appalens.api.forgetting import extent
from appalens.api.reviewing import destination
from appalens.cli.commands import presenter
from appalens.cli.invocation import Invocation, say
from appalens.errors import UsageError
from appalens.questions.options import Option
from appalens.report.escape import for_terminal

if TYPE_CHECKING:
    from appalens import Result

_DENIAL_TABLES = {
    "rates": "denials",
    "episodes": "episodes",
    "loops": "retry_loops",
    "stuck": "stuck_conversations",
    "undeclared": "undeclared_tools",
}


@presenter
def demo(call: Invocation) -> None:
    say("Simulating a week of a coding agent, and loading it.")
    top = call.run().path.parent
    folder = top / CODING_FOLDER
    with chdir(folder):  # so that the review's commands are those to type there
        review = appalens.open("appalens.duckdb").review(output="../review.html", config="appalens.toml")
    broken_guards = [id for id in review.findings["id"] if id.startswith("broken_guard:")]
    print(f"\n{str(review).rstrip()}\n")
    print(f"All of this data is simulated. The full review, with charts, is {top / 'review.html'}\n")
    print("Try next: repair the policy, and simulate the week after.")
    print(f"  cd {shlex.quote(str(folder))}")
    if os.environ.get("APPALENS_DB"):
        print("  unset APPALENS_DB")
    if broken_guards:
        print(f'  appalens decide {" ".join(broken_guards)} --as fix --reason "These must hold."')
        print("  appalens policy change appa.toml -o change")
        print("  git apply change/change.patch")
    simulator = f"{shlex.quote(sys.executable)} -m appalens.datasets.simulator"
    print(f"  {simulator} --policy appa.toml --data data --week 2 --seed 2 > truth.json")
    print("  appalens review data\n")
    print(
        f"{top} itself has a fleet's telemetry, on which the manual's other examples and the notebooks run."
    )


@presenter
def notebook(call: Invocation) -> None:
    call.show(call.run(launch=False))
    if not call.arguments["launch"]:
        return
    if not (call.db or os.environ.get("APPALENS_DB") or call.lens.path.exists()):
        say(f"There is no {call.lens.path} here, so the notebooks open on the demo's simulated data.")
        call.db = str(appalens.demo().path)
    say(f"Starting JupyterLab on {call.lens.path}. Ctrl-C stops it.")
    _stop_on_signals()
    call.run()


@presenter
def record(call: Invocation) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("appalens.recorder").setLevel(logging.INFO)
    _stop_on_signals()
    folder = call.arguments["output"]
    with call.run() as recorder, suppress(KeyboardInterrupt):
        if not recorder.endpoint.startswith(("http://127.", "http://[::1]")):
            say("warning: anyone who can reach this port can add to your telemetry")
        say(f"Recording into {folder} until Ctrl-C. Start the APPA runtime with:")
        print(f"export OTEL_EXPORTER_OTLP_ENDPOINT={shlex.quote(recorder.endpoint)}", flush=True)
        while True:
            time.sleep(3600)
    if recorder.requests:
        say(f"Requests saved: {recorder.requests:,}. Next: appalens ingest {shlex.quote(folder)}")
    else:
        say("Nothing was saved. APPA reads the variable only when its runtime starts.")


@presenter
def ingest(call: Invocation) -> None:
    with _progress_bar() as progress:
        files = call.run(progress=progress)
    call.show(files)


@presenter
def forget(call: Invocation) -> None:
    asked = False

    def ask(rows: Result) -> bool:
        nonlocal asked
        asked = True
        call.show(rows)
        sys.stdout.flush()
        print(f"Delete {extent(rows)} for good? [y/N] ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
        if not (answer and sys.stdin.isatty()):
            print(file=sys.stderr)
        agrees = answer.strip().lower() in ("y", "yes")
        is_no = answer.strip().lower() in ("n", "no") or bool(answer and sys.stdin.isatty())
        if not (agrees or is_no):  # a script must not take this for success
            raise UsageError("nothing was deleted, as nobody agreed; add --yes to delete")
        return agrees

    rows = call.run(confirm=ask)
    if asked:
        call.tell(rows.notes)
    else:
        call.show(rows)


@presenter
def review(call: Invocation) -> None:
    targets = [destination(path) for path in listed(call.arguments.get("output"))]
    paths, finding = call.arguments.get("paths"), call.arguments.get("finding")
    local, content = call.arguments["local"], call.arguments["content"]
    if paths or local:  # loaded here, so that the progress and any warnings show before the review is made
        with _progress_bar() as progress:
            loaded = call.lens.ingest(paths or (), local=local, content=content, progress=progress)
        call.tell(loaded.notes)
    made = call.run(paths=(), local=False, brief=not targets and finding is None)
    if call.is_laid_out and call.limit is None:
        print(str(made).rstrip("\n"))
        call.tell(made.findings.notes)
    elif finding is not None and call.format == "json":
        print(made.findings_to_json().rstrip("\n"))
        call.tell(made.findings.notes)
    elif finding is not None and call.format == "markdown":
        print(made.to_markdown().rstrip("\n"))
    else:
        call.show(made.findings)
    if targets:
        say(f"wrote {', '.join(map(str, targets))}")
    elif finding is None:
        say("Give -o review.html for the whole review, or --finding ID for one finding's evidence.")


@presenter
def decide(call: Invocation) -> None:
    decisions = call.run()
    if call.format != "table":
        call.show(decisions)
        return
    for row in decisions.iter_rows(named=True):
        print(for_terminal(f"Decided in {row['file']}: {row['finding']} as {row['verdict']}."))
        for each in row["covers"] or ():
            print(for_terminal(f"  covers {each}"))
    call.tell(decisions.notes)


@presenter
def compare(call: Invocation) -> None:
    rows = call.run()
    if call.wide and call.format == "table":  # each row has a unit of its own
        from appalens.report.comparison import in_units

        call.show(in_units(rows))
    else:
        call.show(rows)
    gates = rows.drop_nulls("gate").rows_by_key("gate", named=True)
    for row in gates.get("inconclusive", []):
        say(f"warning: {row['metric']} is inconclusive: {row['reason'] or 'its interval holds 0'}")
    for row in gates.get("failed", []):
        say(f"failed: {row['metric']} is {row['verdict']}")
    for row in gates.get("not_computable", []):
        raise UsageError(f"{row['metric']} cannot be computed ({row['reason']}); fail on another metric")


@presenter
def denials(
    call: Invocation,
    show: Annotated[
        Literal["rates", "episodes", "loops", "stuck", "undeclared"],
        Option(
            "episodes counts runs of denials and how they ended, loops lists those of three or more, stuck "
            "the conversations that never got through, and undeclared the tools that have no rule."
        ),
    ] = "rates",
) -> None:
    if "by" in call.arguments and show not in ("rates", "episodes"):
        raise UsageError(
            f"--show {show} is a list, which --by cannot split; filter it with --tool or --policy"
        )
    call.method = _DENIAL_TABLES[show]
    call.show(call.run())


@presenter
def latency(
    call: Invocation,
    slowest: Annotated[int | None, Option("List the N slowest checks.", "N")] = None,
    distribution: Annotated[bool, Option("Count the checks in each band of time.")] = False,
) -> None:
    if ("by" in call.arguments) + (slowest is not None) + distribution > 1:
        raise UsageError("--by, --slowest and --distribution each give another table; give one of them")
    if distribution:
        call.method = "latency_distribution"
    if slowest is not None:
        call.method, call.arguments["count"] = "slowest_checks", slowest
        call.limit = call.limit or slowest
    call.show(call.run())


@presenter
def remedies(
    call: Invocation,
    funnel: Annotated[
        bool,
        Option("Follow denials: offered, attempted, executed, allowed. --by then takes kind, not outcome."),
    ] = False,
    approvals: Annotated[
        bool,
        Option("Count the approvals asked for, and the answers. --by then takes authority, not outcome."),
    ] = False,
) -> None:
    if funnel and approvals:
        raise UsageError("give --funnel or --approvals, not both")
    if funnel or approvals:
        call.method = "remedy_funnel" if funnel else "approvals"
    rows = call.run()
    call.show(rows)
    if call.method != "remedies" or "by" in call.arguments or call.format != "table":
        return
    totals = rows.row(0, named=True)
    if totals["source"] != "metrics" and totals["attempts"]:
        print("\nFrom a denial to an allowed call (--funnel)")
        call.show(call.lens.remedy_funnel(**call.arguments))


@presenter
def audit_verify(call: Invocation) -> None:
    rows = call.run()
    call.show(rows)
    for file, detail in rows.select("file", "detail").drop_nulls().iter_rows():
        say(f"{file}: {detail}")


def _stop_on_signals() -> None:
    """Let SIGTERM act as Ctrl-C. SIGINT is set too, as a shell starts a background job with it ignored."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A bar for `ingest` on a terminal, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:2], DownloadColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda done, total: bar.update(
            task, completed=done, total=total, description="Reading" if done < total else "Storing"
        )
