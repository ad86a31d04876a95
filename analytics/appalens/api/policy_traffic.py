"""A policy against the recorded conversations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from appalens.analysis.scope import Filters, Scope
from appalens.api.base import Base, StrPath
from appalens.api.options import LoadOptions, TrafficOptions, split
from appalens.api.result import Result
from appalens.errors import UsageError, check_choice
from appalens.questions.policy_traffic import POLICY_FLOW_CONVERSATIONS, POLICY_FLOWS
from appalens.store.database import Database
from appalens.table import Table

if TYPE_CHECKING:
    from appalens.policy.model.policy import Policy


class Simulation(Result):
    """The changed and unchanged checks, with the other two parts of the answer."""

    opened: Result  # the flows that the old policy refused and the new one lets through
    fidelity: Result  # how well the old policy reproduces the record
    summary: tuple[str, str]  # a sentence on each


class PolicyTraffic(Base):
    """A policy is the path of its file, or a registered name or id. Left out, it is the registered text."""

    def policy_add(
        self,
        file: StrPath,
        *,
        id: str | Iterable[str] = (),
        name: str | None = None,
        **loading: Unpack[LoadOptions],
    ) -> Result:
        """Tie a policy's text to the ids that it ran under, or take every text from a runtime's `appa.db`."""
        from appalens.policy import registry

        ids = [id] if isinstance(id, str) else list(id)
        policies, notes = registry.read(Path(file).expanduser(), ids, name, loading)
        with self._store.write() as db:
            return Result.answering("policy_add", Table.of(registry.add(db, policies, name, loading), *notes))

    def policy_explain(self, file: StrPath | None = None, **options: Unpack[TrafficOptions]) -> Result:
        """For each group of blocks, the rule that refused and the earlier calls that caused it."""
        from appalens.policy.walking.explain import explain
        from appalens.policy.walking.traffic import Traffic

        with self._under(file, options) as (db, scope, policy, _):
            return Result.answering("policy_explain", explain(Traffic.read(db, scope), policy))

    def policy_flows(
        self,
        file: StrPath | None = None,
        *,
        against: StrPath | None = None,
        show: str = "flows",
        source: str | Iterable[str] = (),
        sink: str | Iterable[str] = (),
        guard: str | None = None,
        config: StrPath | None = None,
        **options: Unpack[TrafficOptions],
    ) -> Result:
        """Which tools ran after untrusted or private data was read, and which of these `against` refused.

        `against` defaults to the registered policy that ran before. `show="conversations"` lists each
        conversation with its calls. `source` and `sink` choose tools, with `*` for any text. `guard` chooses
        the calls that broke the guard of that name in `config` (default: `appalens.toml`).
        """
        from appalens.policy import registry
        from appalens.policy.comparison.flows import flow_conversations, flows
        from appalens.policy.comparison.text_flows import nameable_tools
        from appalens.policy.config import guard_named
        from appalens.policy.guards.verify import refuse_idle_patterns
        from appalens.policy.walking.choice import FlowChoice
        from appalens.policy.walking.traffic import Traffic

        check_choice("show", show, ("flows", "conversations"))
        choice = FlowChoice.of(source, sink)
        chosen_guard = None if guard is None else guard_named(guard, config)
        with self._under(file, options) as (db, scope, policy, loading):
            if against is None:
                earlier = registry.previous(db, scope, policy, loading)
            else:
                earlier = registry.find(db, against, loading)
            traffic = Traffic.read(db, scope)
            choice.refuse_unknown([*traffic.tools, *nameable_tools((), policy)])
            if chosen_guard:
                refuse_idle_patterns(policy, chosen_guard)
            if show == "flows":
                return Result.answering(POLICY_FLOWS, flows(traffic, policy, earlier, choice, chosen_guard))
            rows = flow_conversations(traffic, policy, earlier, choice, chosen_guard)
            return Result.answering(POLICY_FLOW_CONVERSATIONS, rows)

    def policy_simulate(
        self, new: StrPath, *, against: StrPath | None = None, **options: Unpack[TrafficOptions]
    ) -> Simulation:
        """What `new` would have made of the checks recorded under `against`."""
        from appalens.policy import registry
        from appalens.policy.comparison.simulate import simulate, summary
        from appalens.policy.walking.traffic import Traffic

        with self._under(against, options) as (db, scope, old, loading):
            candidate = registry.find(db, new, {**loading, "host": old.host})
            simulated = simulate(Traffic.read(db, scope), old, candidate)
        changes, sentences = simulated.changes, summary(simulated)
        result = Simulation.answering("policy_simulate", changes.led_by(*sentences))
        result.opened = Result.answering("policy_opened", simulated.opened)
        result.fidelity = Result.answering("policy_fidelity", simulated.fidelity)
        result.summary = sentences
        return result

    def policy_propose(
        self,
        file: StrPath | None = None,
        *,
        output: StrPath | None = None,
        top: int = 5,
        config: StrPath | None = None,
        **options: Unpack[TrafficOptions],
    ) -> Result:
        """Options for the `top` costliest groups of blocks. Patches, tests and an index go to `output`.

        Blocks that `config` (default: `appalens.toml`) has as intended or for later are left alone, and
        no option weakens one of its guards.
        """
        from appalens.policy.config import read_config
        from appalens.policy.drafts.propose import propose
        from appalens.report import proposals
        from appalens.report.review.memory.settled import settled_in

        if top < 1:
            raise UsageError(f"top cannot be {top}; give 1 or more")
        decided = read_config(config)
        with self._under(file, options) as (db, scope, policy, _):
            settled = settled_in(db, scope, decided.decisions)
            proposed = propose(db, scope, policy, top=top, guards=decided.guards, settled=settled)
        folder = None if output is None else Path(output).expanduser()
        if folder is not None and (removed := proposals.write(folder, proposals.files(proposed))):
            note = f"Files of an earlier run that were removed from {folder}: {len(removed):,}."
            proposed.notes.append(f"{note} Give each run its own folder to keep them.")
        return Result.answering("policy_propose", proposals.table(proposed, folder))

    @contextmanager
    def _under(
        self, file: StrPath | None, options: TrafficOptions
    ) -> Iterator[tuple[Database, Scope, Policy, LoadOptions]]:
        from appalens.policy import registry

        filters, loading = split(options)
        with self._scoped(Filters(producer="appa") | filters) as (db, scope):
            if not scope.abilities.has_policies:
                raise UsageError("only OpenAPPA's checks have a policy; leave out producer")
            policy, scope = registry.choose(db, scope, file, loading)
            yield db, scope, policy, loading
