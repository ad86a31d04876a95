"""Makes the simulated AWP runs in `awp/`: `python -m appalens.datasets.awp_runs [FOLDER]`."""

from __future__ import annotations

import sys
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from appalens.datasets.awp_writer import Dag, Loop, Workflow

SEED = 4


def make(folder: Path, text: str = "simulated") -> None:
    """Write two workflows into `folder`. `text` stands for all content."""
    random = Random(SEED)
    _expenses(Workflow(folder / "expenses", datetime(2026, 9, 21, 7, tzinfo=UTC), random, text))
    _suppliers(Workflow(folder / "suppliers", datetime(2026, 9, 22, 9, tzinfo=UTC), random, text))


def _expenses(flow: Workflow) -> None:
    """DAG runs: one that recovers by a retry, and one whose trail looks clean though a model call failed."""
    run = Dag(flow)
    run.agent("collect", 0.9)
    run.agent("match", error=f"cannot parse {flow.text}")
    run.agent("match", 0.8)
    run.audit("agent.skipped", "escalate", reason="when_condition")
    run.finish()

    flow.tick(86_400)
    run = Dag(flow)
    run.agent("collect", 0.9)
    run.agent("match", error=f"Server error '503' for {flow.text}", quiet=True)
    run.audit(
        "security.event", "escalate", event_type="access_denied", tool_name="file.write", path=flow.text
    )
    run.agent("escalate", 0.6)
    run.finish()


def _suppliers(flow: Workflow) -> None:
    """Loop runs: one whose sub-run overspends, one that runs out of tokens, and one that is killed."""
    refusal = f"Path '{flow.text}' is outside the workflow directory."
    run = Loop(flow)
    run.decide("delegate", 0.6)
    run.spawn("home")
    run.tool("home", "file.read")
    run.tool("home", "file.read", refusal)
    run.model_call("home", 2000)
    run.done("home", 0.8, 0.9, 0.7)
    run.spawn("abroad")
    sub = Loop(flow, max_tokens=4000, parent=run, stands_for="abroad")
    sub.decide("delegate", 0.7)
    sub.spawn("rates")
    sub.tool("rates", "fx_lookup", "Unknown tool: fx_lookup")
    sub.tool("rates", "file.list")
    sub.model_call("rates", 1500)
    sub.done("rates", 0.4, 0.5, 0.3)
    sub.finish("partial", "budget_exhausted")
    run.done("abroad", 0.5, 0.6, 0.5)
    run.decide("complete", 0.8)
    run.reject("placeholder")
    run.decide("complete", 0.9)
    run.passes("schema")
    run.finish("complete", "complete", untraced_tokens=700)

    flow.tick(3600)
    run = Loop(flow, max_tokens=5000)
    run.decide("delegate", 0.5)
    run.spawn("home")
    run.tool("home", "file.read", f"File not found: {flow.text}")
    run.tool("home", "file.read", refusal)
    run.tool("home", "file.write")
    run.model_call("home", 2600)
    run.done("home", 0.3, 0.4, 0.2)
    run.finish("partial", "budget_exhausted")

    flow.tick(3600)
    run = Loop(flow)
    run.decide("delegate", 0.7)
    run.spawn("home")
    run.tool("home", "file.read")


if __name__ == "__main__":
    target = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("awp")
    if target.exists() and any(target.iterdir()):
        sys.exit(f"{target} is not empty; remove it or name another folder")
    make(target)
