"""The demo and the notebooks."""

import os
import shlex
import signal
from pathlib import Path
from typing import Annotated

import typer

import appalens
from appalens.cli.common import Invocation, app, command, say

_TO_TRY = ("denials --by tool", "compare", "policy propose --policy after", "notebook")


@command(app, db=False, format=False)
def demo(
    call: Invocation,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="DIR", help="A new or empty folder, or an earlier demo's."),
    ] = Path("appalens-demo"),
) -> None:
    """Try appalens on simulated data, in a folder of its own.

    Loads the data, prints the top findings and writes the review. Your own store is never used, and the
    only file that a second run replaces is review.html.

    Example: appalens demo
    """
    say("Loading simulated data: two weeks of a finance team's agents, before and after a policy change.")
    lens = appalens.demo(output)
    page = lens.path.with_name("review.html")
    config = lens.path.with_name("appalens.toml")
    print(f"\n{str(lens.review(output=page, config=config)).rstrip()}\n")
    print(f"All of this data is simulated. The full review, with charts, is {page}\n\nTry next:")
    for words in _TO_TRY:
        print(f"  appalens {words} --db {shlex.quote(str(lens.path))}")


@command(app)
def notebook(
    call: Invocation,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for your copies.")
    ] = Path("appalens-notebooks"),
    no_launch: Annotated[bool, typer.Option("--no-launch", help="Only copy the notebooks.")] = False,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Print JupyterLab's address, and open no browser.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="NUMBER", help="JupyterLab's port; 0 takes any free one."),
    ] = None,
) -> None:
    """Copy the notebooks to a folder and open JupyterLab on the store.

    A notebook that is already there is never replaced. With no store named and none in the current folder,
    they open on the demo. JupyterLab listens on 127.0.0.1 only, and runs until Ctrl-C.

    Example: appalens notebook --no-launch
    """
    lens = call.lens
    call.show(lens.notebook(output, launch=False))
    if no_launch:
        return
    if not (call.db or os.environ.get("APPALENS_DB") or lens.path.exists()):
        say(f"There is no {lens.path} here, so the notebooks open on the demo's simulated data.")
        lens = appalens.demo()
    say(f"Starting JupyterLab on {lens.path}. Ctrl-C stops it.")
    for number in (
        signal.SIGINT,
        signal.SIGTERM,
    ):  # so that JupyterLab stops with us, in a background job too
        signal.signal(number, signal.default_int_handler)
    lens.notebook(output, port=port, browser=not no_browser)
