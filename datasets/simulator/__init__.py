"""A seeded simulator of OpenAPPA's records around a change of policy. See datasets/README.md."""

from datetime import date
from random import Random
from typing import Any

from .agent import Agent
from .coding import simulate_coding
from .coding.week import simulate_week
from .fleet import MACHINES, Calendar, Fleet, Folder, Folders
from .policy_files import bundled, hash_of_meaning, hash_of_text
from .reports import Reporter
from .rules import Policy
from .runtime import Runtime
from .tally import Tally

__all__ = ["simulate", "simulate_coding", "simulate_week"]

DEMO_CHECKS, DEMO_SEED, DEMO_START, DEMO_DAYS = 5000, 1, date(2026, 9, 7), 14

# Fractions of the whole period.
_ROLLOUT = (0.44, 0.56)  # when each runtime gets the new policy
_OUTAGE = (0.80, 0.84)  # of the annotator


def simulate(
    *,
    json: Folder = None,
    protobuf: Folder = None,
    data: Folder = None,
    checks: int = DEMO_CHECKS,
    seed: int = DEMO_SEED,
    start: date = DEMO_START,
    days: int = DEMO_DAYS,
) -> dict[str, Any]:
    """Simulate whole conversations until there are `checks` checks, and return their true figures.

    The folders `json` and `protobuf` each get the same records, as `traces`, `logs` and `metrics` with the
    suffix `.jsonl` or `.pb`. `data` gets the same checks as `appa.db` and `runtime.stderr.log`; a policy's id
    is then the hash of its text, as the event log demands. Runs that differ in any other argument share no
    ids, so their counts add up.
    """
    random = Random(f"{seed}/{start}/{days}/{checks}")
    calendar = Calendar(start, days)
    identify = hash_of_meaning if data is None else hash_of_text
    before, after = (Policy(name, bundled(name), id=identify(bundled(name))) for name in ("before", "after"))
    tallies = {name: Tally() for name in ("all", "before", "after")}
    reporter = Reporter()
    outage = range(*map(calendar.at, _OUTAGE))
    with Fleet(Folders(json, protobuf, data), (before, after), calendar, random) as fleet:
        while (progress := tallies["all"].counts["checks"] / checks) < 1:
            now, machine = calendar.at(progress), random.randrange(MACHINES)
            fleet.export_until(now)
            runtime = Runtime(random, after if progress >= _ROLLOUT[machine] else before, now, outage)
            Agent(runtime, reporter).converse()
            tallies["all"].add(runtime)
            tallies[runtime.policy.name].add(runtime)
            fleet.add(machine, runtime)
        fleet.shut_down()
    return {
        "policy_ids": {"before": before.id, "after": after.id},
        **{name: tally.figures() for name, tally in tallies.items()},
        "report_snapshots": dict(reporter.snapshots),
    }
