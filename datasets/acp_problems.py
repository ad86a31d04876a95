"""Simulated acp-runtime sessions in which chosen problems are planted. With none, nothing is amiss."""

from __future__ import annotations

from collections.abc import Collection
from enum import StrEnum
from pathlib import Path
from random import Random
from uuid import UUID

from appalens.datasets.acp_writer import Call, Run

START_MS = 1_789_376_400_000  # 2026-09-14 09:00 UTC
HOUR_MS = 3_600_000
AGENTS = ("demo-coder", "demo-reviewer")
_EVERYDAY_COMMANDS = ("make test", "npm install", "make build")


class Problem(StrEnum):
    ALWAYS_ALLOWED = "always_allowed"  # `git status` asks in every second turn, and nobody refuses
    ALWAYS_REFUSED = "always_refused"  # so does `git push --force` in every sixth, and nobody allows it
    COSTLY_SESSIONS = "costly_sessions"  # the fifth session's turns are 20 times as large
    COSTLY_AGENT = "costly_agent"  # demo-reviewer's tokens cost four times as much


def make(
    folder: Path,
    problems: Collection[Problem] = (),
    *,
    sessions: int = 24,
    seed: int = 1,
    start_ms: int = START_MS,
) -> None:
    """Write a logs folder, with a session every three hours."""
    random = Random(seed)
    for number in range(sessions):
        session, agent = str(UUID(int=random.getrandbits(128), version=4)), AGENTS[number % 2]
        run = Run(session, start_ms + number * 3 * HOUR_MS, agent=agent, traced=False).open()
        size, price, cost = random.lognormvariate(0, 0.3), 3e-6, 0.0
        if Problem.COSTLY_SESSIONS in problems and number == 4:
            size *= 20
        if Problem.COSTLY_AGENT in problems and agent == "demo-reviewer":
            price *= 4
        for _ in range(random.randint(3, 7)):
            run.now += random.randrange(20_000, 300_000)
            tokens = round(size * random.lognormvariate(9.3, 0.4)), random.randrange(100, 1_500)
            cost = round(cost + (tokens[0] + 5 * tokens[1]) * price, 6)
            run.turn(
                "simulated",
                _calls(random, problems),
                tokens=tokens,
                cost=cost,
                think_ms=random.randrange(1_500, 9_000),
            )
        run.write(folder / "sessions" / session / "runtime.log")


def _calls(random: Random, problems: Collection[Problem]) -> list[Call]:
    calls = [Call("read_file", "Read ledger/invoice.py")]
    if random.random() < 0.3:
        calls.append(_asking(random, random.choice(_EVERYDAY_COMMANDS), denial_rate=0.25))
    if Problem.ALWAYS_ALLOWED in problems and random.random() < 1 / 2:
        calls.append(_asking(random, "git status", denial_rate=0))
    if Problem.ALWAYS_REFUSED in problems and random.random() < 1 / 6:
        calls.append(_asking(random, "git push --force", denial_rate=1))
    return calls


def _asking(random: Random, command: str, *, denial_rate: float) -> Call:
    wait_ms = round(random.lognormvariate(8.5, 0.9))
    if random.random() < denial_rate:
        return Call(
            "execute_command", "Run a command", "denied", "permission_denied", wait_ms, target=command
        )
    return Call("execute_command", "Run a command", "allowed", "completed", wait_ms, target=command)
