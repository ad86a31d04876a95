"""A software team, under a policy that telemetry alone cannot follow: selectors, a placeholder and models."""

from collections.abc import Mapping
from datetime import date
from random import Random
from typing import Any

from ..fleet import MACHINES, Calendar, Fleet, Folder, Folders
from ..journal import RESULT_TEXT
from ..policy_files import bundled
from ..rules import Policy
from ..runtime import Runtime
from ..tally import Tally
from .agent import Agent
from .story import SECRET_ARGUMENT, plan
from .truth import Truth

_RELOAD = 0.4  # the fraction of the period after which the second revision serves


def simulate_coding(
    *,
    json: Folder = None,
    protobuf: Folder = None,
    data: Folder = None,
    checks: int = 2000,
    seed: int = 1,
    start: date = date(2026, 10, 19),
    days: int = 7,
    orderly: bool = False,
    candidates: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Like `simulate`, with the true causes, flows and annotations of each revision too.

    `candidates` are policy texts by name, each simulated on the second revision's checks; the default is
    `coding/candidate.toml`. With `orderly`, every call succeeds before the next is proposed and no
    conversation spans the reload, as telemetry has to assume.
    """
    random = Random(f"coding/{seed}/{start}/{days}/{checks}")
    calendar = Calendar(start, days)
    first, second = (
        Policy(name, bundled(f"coding/{name}"), id=f"default@{revision}", revision=revision)
        for revision, name in enumerate(("first", "second"), 1)
    )
    texts = {"candidate": bundled("coding/candidate")} if candidates is None else candidates
    tally = Tally()
    truth = Truth(second, [Policy(name, text, id=name) for name, text in texts.items()])
    with Fleet(Folders(json, protobuf, data), (first, second), calendar, random) as fleet:
        serving = first
        while (progress := tally.counts["checks"] / checks) < 1:
            now = calendar.at(progress)
            fleet.export_until(now)
            reloading = serving is first and progress >= _RELOAD
            runtime = Runtime(random, second if reloading and orderly else serving, now, range(0))
            place = f"{seed}/{tally.counts['conversations']}"
            agent = Agent(runtime, orderly=orderly)
            agent.converse(plan(Random(place)), place, reload=second if reloading else None)
            serving = runtime.policy
            tally.add(runtime)
            truth.add(runtime)
            fleet.add(random.randrange(MACHINES), runtime)
        fleet.shut_down()
    return {
        "policy_ids": {"first": first.id, "second": second.id},
        "all": tally.figures(),
        **truth.figures(),
        "only_in_arguments": SECRET_ARGUMENT,
        "only_in_results": RESULT_TEXT,
    }
