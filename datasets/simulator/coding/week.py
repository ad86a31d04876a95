"""A week of one developer's coding agent, under any policy."""

import os
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import Any

from ... import SIMULATED_DEPLOYMENT
from ..data_folder import revision_for
from ..fleet import Calendar, Fleet, Folder, Folders
from ..policy_files import composed_text
from ..rules import Policy
from ..runtime import Runtime
from ..tally import Tally
from . import story
from .agent import Agent
from .guards import read_guards
from .outcomes import Outcomes

FIRST_MONDAY = date(2026, 10, 19)
_WORKING_DAYS = 5


def simulate_week(
    policy: str | os.PathLike[str],
    *,
    data: Folder = None,
    json: Folder = None,
    protobuf: Folder = None,
    guards: str | os.PathLike[str] | None = None,
    conversations: int = 100,
    seed: int = 1,
    week: int = 1,
) -> dict[str, Any]:
    """Simulate a week under the policy file `policy`, and return what really happened.

    `data` gets `appa.db` and `runtime.stderr.log`. Week 1 replaces them. A later week adds to them, and a
    policy that has changed becomes the next revision. `guards` is an `appalens.toml`; the default is the one
    beside the policy, if there is one.

    `seed` alone decides the tasks, the annotators' mistakes and the person's answers, so that runs with one
    seed differ only by what the policy does. The figures are described in datasets/README.md.
    """
    path = Path(policy)
    if guards is None and path.with_name("appalens.toml").is_file():
        guards = path.with_name("appalens.toml")
    outcomes, tally = Outcomes(read_guards(Path(guards)) if guards else []), Tally()

    text = composed_text(path)
    revision = revision_for(Path(data), text) if data and week > 1 else 1
    serving = Policy(path.stem, text, id=f"{SIMULATED_DEPLOYMENT}@{revision}", revision=revision)
    calendar = Calendar(FIRST_MONDAY + timedelta(weeks=week - 1), _WORKING_DAYS)
    random = Random(f"week/{seed}/{week}/{conversations}")  # for ids, times and outages
    with Fleet(Folders(json, protobuf, data, continues=week > 1), [serving], calendar, random) as fleet:
        for number in range(conversations):
            now, place = calendar.at(number / conversations), f"{seed}/{number}"
            fleet.export_until(now)
            runtime = Runtime(random, serving, now, range(0))
            agent = Agent(runtime)
            agent.converse(story.plan(Random(place)), place)
            tally.add(runtime)
            outcomes.add(runtime.root, runtime.steps, agent.actions)
            fleet.add(0, runtime)
        fleet.shut_down()
    return {"policy_id": serving.id, "all": tally.figures(), **outcomes.figures()}
