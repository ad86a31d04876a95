"""A policy against the recorded conversations."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from appalens.cli.common import Call, command, policy, say
from appalens.cli.policy_text import BatteriesDir, Generation, Host

if TYPE_CHECKING:
    from appalens.api.policy_traffic import Options

_FILTERS = ("policy", "since", "until", "tool", "service", "env")
_MOST_SHOWN = 5
_FLOWS = {"flows": "Opens", "other_flows": "Also opens", "untried_flows": "Would open"}
_File = Annotated[
    str | None,
    typer.Argument(metavar="[FILE]", help="The policy that ran. Default: the text added for --policy."),
]


def _options(call: Call, batteries_dir: str | None, generation: str | None, host: str | None) -> Options:
    return {**call.filters, "batteries_dir": batteries_dir, "generation": generation, "host": host}


def _write(text: str, *, indent: str = "", hanging: str = "") -> None:
    import shutil
    import textwrap

    from appalens.report.escape import for_terminal

    width = max(60, shutil.get_terminal_size().columns - 1) if sys.stdout.isatty() else sys.maxsize
    wrapper = textwrap.TextWrapper(
        width, indent, hanging or indent, break_long_words=False, break_on_hyphens=False
    )
    print(wrapper.fill(for_terminal(text)))


@command(policy)
def add(
    call: Call,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The policy's root file, or a runtime's appa.db.")
    ],
    id: Annotated[
        list[str] | None,
        typer.Option(
            "--id",
            metavar="ID",
            help="Its policy id, the start of that hash, or a name given earlier. Repeatable.",
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="A name to use in place of the id.")
    ] = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Tie a policy's text to its id, which cannot be computed from the file.

    The text and its includes are copied into the store; adding an id again replaces them. An appa.db is
    only read, and gives all its policies, or those named with --id.

    Example: appalens policy add after.toml --id after --name after
    """
    call.show(
        call.lens.policy_add(
            file, id=id or (), name=name, batteries_dir=batteries_dir, generation=generation, host=host
        )
    )


@command(policy, filters=_FILTERS)
def explain(
    call: Call,
    file: _File = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Say which rule refused each group of blocks, and which earlier calls caused it.

    Example: appalens policy explain before.toml --policy before
    """
    rows = call.lens.policy_explain(file, **_options(call, batteries_dir, generation, host))
    if call.format != "table":
        return call.show(rows)
    shown = rows.group_by("tool", "gap", maintain_order=True).head(_MOST_SHOWN)
    for sentence in shown["explanation"]:
        _write(sentence, indent="- ", hanging="  ")
    if shown.height:
        print()
    call.show(shown, ["tool", "gap", "rule", "causes", "certainty", "checks", "conversations"])
    if hidden := rows.height - shown.height:
        say(f"note: {hidden:,} rarer lists of causes are not shown; --format json or csv has them all.")
    for note in rows.notes:
        say(f"note: {note}")


@command(policy, filters=_FILTERS)
def flows(
    call: Call,
    file: _File = None,
    previous: Annotated[
        str | None,
        typer.Option(
            metavar="OLD", help="The earlier policy: a file, name or id. Default: the one added before."
        ),
    ] = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """List the tools that ran after untrusted or private data was read, new flows first.

    Example: appalens policy flows after.toml --policy after --previous before.toml
    """
    rows = call.lens.policy_flows(file, previous=previous, **_options(call, batteries_dir, generation, host))
    call.show(rows, ["source", "sink", "label", "checks", "conversations", "new", "certainty"])


@command(policy, filters=_FILTERS)
def simulate(
    call: Call,
    new: Annotated[str, typer.Argument(metavar="NEW", help="The candidate policy.")],
    against: Annotated[
        str | None,
        typer.Option(metavar="OLD", help="The policy that ran. Default: the text added for --policy."),
    ] = None,
    show: Annotated[
        Literal["changes", "opened", "fidelity"] | None,
        typer.Option(help="Print only this part. Default: all three as a table, otherwise the changes."),
    ] = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Run a candidate policy against the recorded conversations.

    It shows how well the old policy reproduces the record, what the change opens, and the checks that change.

    Example: appalens policy simulate after.toml --against before.toml --policy before
    """
    result = call.lens.policy_simulate(
        new, against=against, **_options(call, batteries_dir, generation, host)
    )
    if show or call.format != "table":
        return call.show({"opened": result.opened, "fidelity": result.fidelity}.get(show or "", result))
    changed = result.filter(result["change"] != "unchanged")
    _write(result.summary[0])
    print()
    if result.opened.height:
        print("What the change opens, judged by the old policy's labels:")
        call.show(result.opened.clone())
    else:
        _write(result.summary[1])
    print(f"\n{changed['checks'].sum():,} of {result['checks'].sum():,} checks change or may change.")
    if changed.height:
        call.show(changed, ["tool", "was", "change", "checks", "conversations"])
    for note in result.opened.notes:
        say(f"note: {note}")


@command(policy, filters=_FILTERS)
def propose(
    call: Call,
    file: _File = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Write the patches, tests and index here."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", help="How many groups of blocks to work on.")] = 5,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The file of decisions. Default: appalens.toml.")
    ] = None,
    batteries_dir: BatteriesDir = None,
    generation: Generation = None,
    host: Host = None,
) -> None:
    """Draft changes for the blocks that cost the most conversations, from safest to most permissive.

    Each comes with its simulated effect, the other flows that it opens, a patch and .appa tests.
    Blocks that were decided as intended or later are left alone. The policy itself is never edited.

    Example: appalens policy propose after.toml --policy after -o proposals
    """
    from appalens.policy.wording import listed

    rows = call.lens.policy_propose(
        file, output=output, top=top, config=config, **_options(call, batteries_dir, generation, host)
    )
    if call.format != "table":
        return call.show(rows)
    for row in rows.iter_rows(named=True):
        amount = f"checks: {row['checks']:,}, conversations: {row['conversations']:,}"
        if row["rank"] is None:
            _write(
                f"{row['tool'] or 'Any tool'}: {row['problem']} ({amount}): {row['change']}.",
                hanging="  ",
            )
        elif row["option"] == 0:
            stuck = row["stuck_conversations"]
            _write(f"{row['rank']}. {row['tool']}: {row['problem']} ({amount}, stuck: {stuck:,})")
            _write(row["evidence"], indent="   ")
            _write(f"No change. {row['caution']}", indent="   0) ", hanging="      ")
        else:
            _write(
                row["change"][0].upper() + row["change"][1:], indent=f"   {row['option']}) ", hanging=" " * 6
            )
            details = {"Effect": row["effect"]}
            details |= {label: listed(row[name], most=_MOST_SHOWN) for name, label in _FLOWS.items()}
            details["Would open"] += ", which no conversation has tried" * bool(row["untried_flows"])
            details |= {"Caution": row["caution"], "Patch": row["patch"]}
            for label, text in details.items():
                if text:
                    _write(text, indent=f"      {label:<12}", hanging=" " * 18)
        if row["rank"] and row["option"] == rows.filter(rank=row["rank"]).height - 1:
            print()
    for note in rows.notes:
        say(f"note: {note}")
    say(f"wrote {output / 'index.md'}" if output else "Give -o DIR to write the patches and their tests.")
