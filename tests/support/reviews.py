"""What the tests of the review share."""

import json
import shlex

from telemetry import Traffic, store_of
from typer.testing import CliRunner

from appalens.cli import app

TOOL = "=1+1 <img src=x onerror=alert(1)> \x1b[31m| `x` @team 'q' $(id) \u202e"
MESSAGE = "</script><script>alert(2)</script> [link](https://example.com) **bold**\n# </details> \x1b[2J"
# As people see them: with what could act on a terminal spelled out.
SHOWN_TOOL = r"=1+1 <img src=x onerror=alert(1)> \x1b[31m| `x` @team 'q' $(id) \u202e"
SHOWN_MESSAGE = (
    r"</script><script>alert(2)</script> [link](https://example.com) **bold**\n# </details> \x1b[2J"
)
SAMPLE_MESSAGE = "=SUM(A1:A9) <script>alert('x')</script> [bold red]blocked[/] | again"


def hostile_store(folder):
    """Names that mean something to HTML, Markdown, a shell, a terminal, a spreadsheet or JavaScript."""
    traffic = Traffic("<b>p</b>")
    for root in ("-a <i>", "b"):
        traffic.block(root, TOOL).block(root, TOOL).block(root, TOOL).report(root, f"r{root}", MESSAGE)
    for tool in ("constructor", "__proto__", "toString", "mcp/" + "long_name/" * 9):
        traffic.block("b", tool, "<u>gap</u>").check("b", tool).external("b", tool, "no_answer")
    return store_of(folder, *traffic.documents())


def every(review):
    return [*review.findings.to_dicts(), *review.more_findings.to_dicts()]


def with_symptoms(review):
    document = json.loads(review.to_json())
    findings = [*document["findings"], *document["more_findings"]]
    return [part for each in findings for part in (each, *each["symptoms"])]


def the(review, kind, subject=...):
    [found] = [f for f in with_symptoms(review) if f["kind"] == kind and subject in (..., f["subject"])]
    return found


def section_ids(review):
    return [section["id"] for section in json.loads(review.to_json())["sections"]]


def commands(value):
    """Every command anywhere in a review's JSON."""
    if isinstance(value, dict):
        yield from filter(None, (value.get("command"), value.get("next_command")))
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from commands(part)


def run(command, split=shlex.split):
    """The rows that a command prints."""
    name, *words = split(command)
    end = words.index("--") if "--" in words else len(words)
    done = CliRunner().invoke(app, [*words[:end], "--format", "json", *words[end:]], catch_exceptions=False)
    expected = (0, 1) if words[:2] == ["policy", "verify"] else (0,)  # 1 is a broken guard
    assert name == "appalens" and done.exit_code in expected, (command, done.stderr)
    return json.loads(done.stdout)
