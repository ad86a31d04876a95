"""Which of acp-runtime's sessions and agents cost far more per turn than the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from appalens.analysis.scope import Scope
from appalens.store.database import Database

if TYPE_CHECKING:
    from appalens.analysis.stats.arrays import Floats

NOTE = (
    "A session is held against the median of its agent's sessions, and an agent against the other agents. "
    "Not judged are sessions that cost nothing, and those whose start is missing, as their cost may hold "
    "earlier turns."
)


def session_costs(db: Database, scope: Scope) -> pl.DataFrame:
    """One row per session with a cost in dollars, the dearest per turn first."""
    from appalens.analysis.stats.standouts import high_amounts, is_high_group  # SciPy is slow to import

    rows = db.query("acp/costs", scope=scope.value)
    judged = rows.filter("is_judged")
    agents = judged["agent_type"].unique().to_list()
    sessions: list[str] = []
    dear_agents = []
    for agent in agents:
        is_own = pl.col("agent_type").eq_missing(agent)
        own, others = judged.filter(is_own), judged.filter(~is_own)
        sessions += own.filter(high_amounts(_per_turn(own)))["session_id"].to_list()
        if agent is not None and is_high_group(_per_turn(own), _per_turn(others), groups=len(agents)):
            dear_agents.append(agent)
    return rows.with_columns(
        stands_out=pl.when("is_judged").then(pl.col("session_id").is_in(sessions)),
        agent_stands_out=pl.col("agent_type").is_in(dear_agents),
    ).drop("is_judged")


def _per_turn(sessions: pl.DataFrame) -> Floats:
    return sessions["cost_per_turn_usd"].to_numpy()
