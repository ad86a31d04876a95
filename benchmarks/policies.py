"""`policy diff` of policies with many overlapping selectors on one tool."""

from __future__ import annotations

from pathlib import Path

from benchmarks.measure import APPALENS, Job, Ratio, interleaved, require

SIZES = (20, 200, 2000)
_HEAD = '[policy]\nversion = 2\ntrust_chain = ["suspicious", "trusted"]\n'


def run(work: Path) -> list[Ratio]:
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
