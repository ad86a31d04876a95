"""Makes the simulated logs folder `acp/`: python -m appalens.datasets.acp_sessions"""

from __future__ import annotations

from pathlib import Path
from random import Random
from uuid import UUID

from .acp_writer import Call, Run

START_MS = 1_789_376_400_000  # 2026-09-14 09:00 UTC
DAY_MS = 86_400_000

PROMPTS = ("Fix the rounding of invoice totals", "Add a test for the VAT report", "Update the exchange rates")
# Kind, title, and how often permission is denied (None where it is not asked for).
WORK = (
    ("read_file", "Read ledger/invoice.py", None),
    ("read_file", "Search for round(", None),
    ("write_file", "Edit ledger/invoice.py", 0.1),
    ("execute_command", "make test", 0.15),
    ("network_request", "Fetch https://rates.example/today", 0.7),
)


def make(folder: Path, *, sessions: int = 4, seed: int = 1) -> None:
    """Write a session a day. The first is from a version without spans, and the last one is resumed later."""
    random = Random(seed)
    for day in range(sessions):
        session = str(UUID(int=random.getrandbits(128), version=4))
        agent = ("demo-coder", "demo-reviewer")[day % 2]
        run = Run(session, START_MS + day * DAY_MS, agent=agent, traced=day > 0).open()
        cost = _work(run, random, 0.0, turns=5)
        run.write(folder / "sessions" / session / "runtime.log")
    run.write(folder / "runtime.log")
    resumed = Run(session, run.now + DAY_MS // 8, agent=agent).open("resume")
    _work(resumed, random, cost, turns=2)
    call = Call("execute_command", "make deploy", "unanswered", None, wait_ms=95_000, work_ms=0)
    resumed.turn("Deploy it", [call], outcome="cancelled").write(folder / "resumed.log")
    lost = Run(str(UUID(int=0)), resumed.now + DAY_MS // 8, agent=agent, traced=False)
    lost.open("load", error="-32002").write(folder / "lost.log")


def _work(run: Run, random: Random, cost: float, turns: int) -> float:
    """Add turns, and return the session's cost so far."""
    for _ in range(turns):
        run.now += random.randrange(20_000, 300_000)
        calls = [_call(random) for _ in range(random.randint(1, 3))]
        tokens = random.randrange(2_000, 20_000), random.randrange(100, 1_500)
        cost = round(cost + tokens[0] * 3e-6 + tokens[1] * 15e-6, 6)
        run.turn(
            random.choice(PROMPTS), calls, tokens=tokens, cost=cost, think_ms=random.randrange(1_500, 9_000)
        )
    return cost


def _call(random: Random) -> Call:
    kind, title, denial_rate = random.choice(WORK)
    wait_ms = round(random.lognormvariate(8.5, 0.9))
    if random.random() < (denial_rate or 0):
        return Call(kind, title, "denied", "permission_denied", wait_ms, work_ms=2)
    end = "failed" if random.random() < 0.12 else "completed"
    return Call(
        kind, title, None if denial_rate is None else "allowed", end, wait_ms, random.randrange(20, 2_500)
    )


if __name__ == "__main__":
    make(Path(__file__).with_name("acp"))
