"""The figures that findings and sections use. Each is queried once, whichever thread asks for it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from appalens.analysis.comparison import Comparison, Side, compare
from appalens.analysis.conversations import reports
from appalens.analysis.denials import denials
from appalens.analysis.scope import PRODUCERS, Scope, producer_of_sides
from appalens.analysis.status import status
from appalens.errors import UsageError
from appalens.notes import Note
from appalens.once import only_once
from appalens.policy.config import FILE_NAME, Config
from appalens.policy.registry import LoadOptions
from appalens.questions.options import Filters
from appalens.report.review.commands import Commands
from appalens.report.review.memory.previous import SavedReview
from appalens.report.review.model import Seen
from appalens.store.database import Database
from appalens.table import Table

Row = dict[str, Any]
T = TypeVar("T")

# A problem is gone once this many conversations should have met it again, and none did (p < 0.05).
ENOUGH_CHANCES = 3
_STILL_RUNNING = 0.05  # a policy with checks in this last part of the period has not been replaced


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to review, with the decisions and the earlier review to take into account."""

    store: Path = Path()
    filters: Filters
    before: str | None = None
    after: str | None = None
    policy_files: Sequence[str] = ()
    reading: LoadOptions = field(default_factory=dict)
    config: Config
    note_on_config: Note | None = None  # which file that is, or where it was looked for
    previous: SavedReview | None = None
    only_finding: str | None = None
    brief: bool = False  # the findings alone, with no evidence and no sections
    simulated_policies: frozenset[str] = frozenset()  # ids and deployments that only the simulator writes

    @property
    def has_sections(self) -> bool:
        return self.only_finding is None and not self.brief

    @property
    def config_option(self) -> Path | None:
        """What a command needs as `--config` to read the same decisions."""
        return None if self.config.path == Path(FILE_NAME) else self.config.path

    @property
    def reading_flags(self) -> dict[str, object]:
        """`reading` as options. Commands find the version by themselves in the usual `appalens.toml`."""
        flags = {name.replace("_", "-"): value for name, value in self.reading.items()}
        if self.config_option is None and flags.get("generation") == self.config.runtime:
            flags.pop("generation", None)
        return flags


class Facts:
    """The store within `scope`, whose producer is APPA."""

    def __init__(
        self, db: Database, request: Request, scope: Scope, has_records: Callable[[Facts, str], bool]
    ) -> None:
        self.db, self.request, self.scope, self._has_records = db, request, scope, has_records
        self._only, self._sides = request.filters.get("producer"), (request.before, request.after)
        self.command = Commands(request.store, dict(db.rows("scope/policies")))
        self.no_comparison = ""  # why there is none, if there is none
        self.policies = db.query("review/policies", scope=scope.value)  # read now, for charts drawn later

    def ask(self, question: Callable[..., T], scope: Scope | None = None, **options: Any) -> T:
        return only_once(question)(self.db, scope or self.scope, **options)

    def row(self, question: Callable[..., Table], scope: Scope | None = None, **options: Any) -> Row:
        return self.ask(question, scope, **options).row(0, named=True)

    @only_once
    def query(self, name: str, scope: Scope, **values: Any) -> pl.DataFrame:
        """The rows of one of the review's own queries."""
        return self.db.query(f"review/{name}", scope=scope.value, **values)

    def conversations(self, scope: Scope) -> int | None:
        count: int | None = self.row(denials, scope)["conversations"]
        return count

    def period(self, scope: Scope) -> Seen:
        """From the first to the last of APPA's checks in `scope` or, without any, of its other records."""
        extent = self.query("extent", scope).row(0, named=True)
        return Seen(extent["first_time"], extent["last_time"])

    def within(self, scope: Scope) -> Facts:
        return Facts(self.db, self.request, scope, self._has_records)

    def of(self, producer: str) -> Scope:
        return replace(self.scope, producer=producer)

    @property
    def status(self) -> Table:
        return only_once(status)(self.db)

    @property
    @only_once
    def thresholds(self) -> Row:
        return self.db.query("review/thresholds").row(0, named=True)

    @property
    def extent(self) -> Row:
        """How many of APPA's records are in scope, and from when to when."""
        return self.query("extent", self.scope).row(0, named=True)

    @property
    @only_once
    def producers(self) -> list[str]:
        """The producers with records in scope. A filter by policy or tool leaves only APPA."""
        wanted = ["appa"] if self.scope.policies or self.scope.tool is not None else PRODUCERS
        return [name for name in wanted if self._only in (None, name) and self._has_records(self, name)]

    @property
    @only_once
    def comparison(self) -> Comparison | None:
        """The comparison of APPA's traffic, or of the only producer's if sides were named."""
        named = any(side is not None for side in self._sides)
        if not named and "appa" not in self.producers:
            return None
        producer = self._only or producer_of_sides(self._sides) or next(iter(self.producers), "appa")
        try:
            return compare(self.db, self.of(producer), *self._sides)
        except UsageError as error:
            if named:
                raise
            self.no_comparison = str(error)
            return None

    @property
    @only_once
    def change(self) -> Comparison | None:
        """The comparison, unless its sides are merely the two halves of the period."""
        found = self.comparison
        return found if found and (found.after.by_policy or any(self._sides)) else None

    @property
    def later(self) -> Side | None:
        return self.change.after if self.change else None

    @property
    @only_once
    def now(self) -> Scope:
        """APPA's traffic since the change, which is what findings are about."""
        return replace(self.change.after.scope, producer="appa") if self.change else self.scope

    @property
    @only_once
    def earlier(self) -> list[Side]:
        """The traffic that findings are not about, newest first: the other side, and other live policies."""
        if not self.change or self.change.before.scope.producer != "appa":
            return []
        sides = [self.change.before]
        for label, ids in self.policies.select("policy", "policy_ids").reverse().rows():
            side = Side(label, replace(self.scope, policies=tuple(ids)), by_policy=True)
            known = {*(self.now.policies or ids), *(sides[0].scope.policies or ())}
            if not any(self._sides) and known.isdisjoint(ids) and self.still_runs(side):
                sides.append(side)
        return sides

    def still_runs(self, side: Side) -> bool:
        own = self.policies.filter(pl.col("policy_ids").list.first().is_in(side.scope.policies or ()))
        ended, period = Seen.over(own["last_time"]).last, self.period(self.scope)
        if ended is None or period.first is None or period.last is None:
            return False
        return period.last - ended <= (period.last - period.first) * _STILL_RUNNING

    def is_gone(self, conversations: int | None, side: Side) -> bool:
        """Whether a problem of `side` is over: enough conversations have run since without meeting it."""
        then, since = (self.conversations(scope) for scope in (side.scope, self.now))
        expected = (conversations or 0) / (then or 1) * (since or 0)
        return expected >= ENOUGH_CHANCES and not self.still_runs(side)

    def under(self, side: Side | None) -> str:
        """The words that say which side a count is from, with a space before them."""
        if side is None or self.change is None:
            return ""
        if not side.by_policy:
            return f" in {side.label}"
        ages = {self.change.before: "the old policy", self.change.after: "the new policy"}
        return f" under {ages.get(side) or f'the policy {self.name(side)}'}"

    def name(self, side: Side) -> str:
        """What `--before` and `--after` take for `side`."""
        ids = side.scope.policies
        return self.command.policy(ids) if side.by_policy and ids else side.label

    def compare_command(self, *, wide: bool = False) -> str:
        assert self.comparison
        before, after = self.comparison.before, self.comparison.after
        producer = None if after.scope.producer == "appa" else after.scope.producer
        sides = {"before": self.name(before), "after": self.name(after)}
        return self.command("compare --wide" if wide else "compare", self.scope, **sides, producer=producer)

    @property
    @only_once
    def reports(self) -> Table:
        """What agents reported, newest first."""
        rows = self.ask(reports)
        return Table.of(rows.reverse().rename({"message": "untrusted_message"}), *rows.notes)
