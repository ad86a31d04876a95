"""The policy commands: a week's patch, the gate on a large policy, and a diff of many selectors."""

from __future__ import annotations

import json
import shutil
from importlib.resources import files
from pathlib import Path
from random import Random

import appalens
from appalens.datasets.simulator import simulate_week
from benchmarks.measure import APPALENS, Job, Ratio, interleaved, require

SIZES = (20, 200, 2000)
_HEAD = '[policy]\nversion = 2\ntrust_chain = ["suspicious", "trusted"]\n'
_CONTRACTS = (  # the tools of a large policy take these in turn
    'delta = { trust = "suspicious" }',
    'delta = { audience = ["staff@example.com"] }',
    'requires = { trust = "trusted" }\ndelta = {}',
    'requires = { trust = "trusted", audience = { contains = ["public"] } }\ndelta = {}',
    'effects = ["closed"]\ndelta = {}',
    'requires = { effects = { excludes = ["closed"] } }\ndelta = {}',
    'requires = { attention = ["review"] }\ndelta = {}',
    "delta = {}",
)
_PERSON = """
[[policy.authority]]
name = "desk"
permits = { trust_below = "trusted", attention = ["review"] }

[externals]
timeout_ms = 5000
max_body_bytes = 65536

[externals.authorities.desk]
builtin = "hitl"
"""


def run(work: Path) -> list[Ratio]:
    return [_change(work), _impact(work), *_diffs(work)]


def _change(work: Path) -> Ratio:
    """A developer's week under the demo's policy, with its four guards and its chat blocks decided as fix."""
    folder = Path(shutil.copytree(str(files("appalens.datasets") / "coding"), work / "coding"))
    policy, config, store = folder / "appa.toml", folder / "appalens.toml", folder / "store.duckdb"
    simulate_week(policy, data=folder / "data")
    lens = appalens.open(store)
    lens.ingest(folder / "data")
    findings = lens.review(config=config).findings
    to_fix = [
        each
        for each in findings["id"]
        if each.startswith(("broken_guard:", "stuck_conversations:mcp/claude"))
    ]
    lens.decide(to_fix, verdict="fix", reason="To be measured.", config=config)
    command = [
        APPALENS,
        "policy",
        "change",
        policy,
        "--db",
        store,
        "--config",
        config,
        "-o",
        folder / "change",
    ]
    change, status = interleaved(
        Job("appalens policy change, on a week of 100 conversations", command),
        Job("appalens status, on that week", [APPALENS, "status", "--db", store]),
    )
    require("Passes" in change.output and "Fixed: broken_guard" in change.output, "the week's patch")
    return Ratio("`policy change` / `status`", change.seconds / status.seconds)


def _impact(work: Path) -> Ratio:
    jobs = []
    for rules, guards in ((40, 5), (400, 50)):
        folder = work / f"impact-{rules}"
        folder.mkdir()
        old, new = folder / "old.toml", folder / "new.toml"
        old.write_text(_large_policy(rules, is_edited=False), encoding="utf-8")
        new.write_text(_large_policy(rules, is_edited=True), encoding="utf-8")
        (folder / "appalens.toml").write_text(_guards(rules, guards), encoding="utf-8")
        command = [APPALENS, "policy", "impact", old, new, "--no-traffic", "--format", "json"]
        jobs.append(Job(f"appalens policy impact, {rules} rules and {guards} guards", command, exit_code=1))
    small, large = interleaved(*jobs)
    for each in (small, large):
        require(any(row["part"] == "untried_flow" for row in each.answer), "the flows that an edit opens")
    return Ratio("`policy impact` of 400 rules and 50 guards / of 40 and 5", large.seconds / small.seconds)


def _large_policy(size: int, *, is_edited: bool) -> str:
    """A quarter of the rules are selectors on a shell. The edit takes one tool's requirement away."""
    names = [f"host/claude-code/Bash(command:*program{number} *)" for number in range(size // 4)]
    names += [f"mcp/server/tool{number}" for number in range(size // 4, size)]
    contracts = [_CONTRACTS[number % len(_CONTRACTS)] for number in range(size)]
    if is_edited:
        contracts[_sinks(size)[0]] = "delta = {}"
    rules = [
        f'[[policy.tool]]\nname = "{name}"\n{each}\n' for name, each in zip(names, contracts, strict=True)
    ]
    return "\n".join([_HEAD, *rules, _PERSON])


def _sinks(size: int) -> list[int]:
    """The numbers of the tools that need trusted data."""
    return [
        number
        for number in range(size // 4, size)
        if "requires = { trust" in _CONTRACTS[number % len(_CONTRACTS)]
    ]


def _guards(rules: int, count: int) -> str:
    """Each keeps two untrusted sources from three sinks, and every fourth also from a shell command."""
    random, guards = Random(1), []
    sources = [number for number in range(rules // 4, rules) if number % len(_CONTRACTS) == 0]
    for number in range(count):
        after = [f"mcp/server/tool{each}" for each in random.sample(sources, 2)]
        sinks = random.sample(_sinks(rules), 3) if number else _sinks(rules)[:3]
        never = [f"mcp/server/tool{each}" for each in sinks]
        if number % 4 == 3:
            never.append(f"host/claude-code/Bash(command:program{random.randrange(rules // 4)} *)")
        guards.append(
            f'[[guard]]\nname = "guard {number}"\nafter = {json.dumps(after)}\n'
            f'never = {json.dumps(never)}\nunless = "person"\n'
        )
    return "\n".join(guards)


def _diffs(work: Path) -> list[Ratio]:
    jobs = []
    for size in SIZES:
        old, new = work / f"old-{size}.toml", work / f"new-{size}.toml"
        old.write_text(_policy(size, opened=None), encoding="utf-8")
        new.write_text(_policy(size, opened=size // 2), encoding="utf-8")
        command = [APPALENS, "policy", "diff", old, new, "--format", "json"]
        jobs.append(Job(f"appalens policy diff, {size:,} selectors", command))
    runs = interleaved(*jobs)
    for each in runs:
        require([row["direction"] for row in each.answer] == ["loosens"], "the direction of a diff")
    return [
        Ratio(
            f"`policy diff` of {size:,} overlapping selectors / of {SIZES[0]}", each.seconds / runs[0].seconds
        )
        for size, each in zip(SIZES[1:], runs[1:], strict=True)
    ]


def _policy(size: int, opened: int | None) -> str:
    """One command can match any two of the rules. All but `opened` require trust."""
    rules = []
    for number in range(size):
        requirement = "" if number == opened else 'requires = { trust = "trusted" }\n'
        rules.append(f'[[policy.tool]]\nname = "mcp/shell/run(command:*word{number}x*)"\n{requirement}')
    return "\n".join([_HEAD, *rules])
