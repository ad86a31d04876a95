"""A policy against the recorded conversations."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from appalens.api.base import Base, Names, StrPath, answer, listed
from appalens.api.policy_options import (
    ConfigFile,
    DraftsFolder,
    LoadOptions,
    RunningPolicy,
    TrafficOptions,
    split,
    with_version,
)
from appalens.errors import UsageError
from appalens.questions.options import Argument, Filters, Option, Reads
from appalens.questions.policy import POLICY_FLOW_CONVERSATIONS, POLICY_FLOWS

if TYPE_CHECKING:
    from appalens.analysis.scope import Scope
    from appalens.api.policy_results import Simulation
    from appalens.api.result import Result
    from appalens.policy.model.policy import Policy
    from appalens.store.database import Database


class PolicyTraffic(Base):
    """A policy is the path of its file, or a registered name or id. Left out, it is the registered text."""

    def policy_add(
        self,
        file: Annotated[
            StrPath, Argument("The policy's root file, or a runtime's appa.db.", "FILE", reads=Reads.POLICY)
        ],
        *,
        id: Annotated[
            Names, Option("Its policy id, the start of that hash, or a name given earlier.", "ID")
        ] = (),
        name: Annotated[str | None, Option("A name to use in place of the id.", "NAME")] = None,
        **loading: Unpack[LoadOptions],
    ) -> Result:
        """Tie a policy's text to its id, which cannot be computed from the file.

        The text and its includes are copied into the store; adding an id again replaces them. An appa.db is
        only read, and gives all its policies, or those named with `id`.

        Example: appalens policy add after.toml --id after --name after
        """
        from appalens.policy import registry

        policies, notes = registry.read(Path(file).expanduser(), listed(id), name, loading)
        with self._store.write() as db:
            return answer("policy_add", registry.add(db, policies, name, loading), *notes)

    def policy_explain(self, file: RunningPolicy = None, **options: Unpack[TrafficOptions]) -> Result:
        """Say which rule refused each group of blocks, and which earlier calls caused it.

        Example: appalens policy explain before.toml --policy before
        """
        from appalens.policy.walking.explain import explain
        from appalens.policy.walking.traffic import Traffic

        with self._under(file, options) as (db, scope, policy, _):
            return answer("policy_explain", explain(Traffic.read(db, scope), policy))

    def policy_flows(
        self,
        file: RunningPolicy = None,
        *,
        against: Annotated[
            StrPath | None,
            Option(
                "The earlier policy: a file, name or id. Default: the one added before.",
                "OLD",
                reads=Reads.POLICY,
            ),
        ] = None,
        show: Annotated[
            Literal["flows", "conversations"],
            Option("A row for each flow, or for each of its conversations with the two calls."),
        ] = "flows",
        source: Annotated[Names, Option("Only flows from this tool; * is any text.", "TOOL")] = (),
        sink: Annotated[Names, Option("Only flows into this tool; * is any text.", "TOOL")] = (),
        guard: Annotated[str | None, Option("Only the calls that broke this guard.", "NAME")] = None,
        config: ConfigFile = None,
        **options: Unpack[TrafficOptions],
    ) -> Result:
        """List the tools that ran after untrusted or private data was read, those that send data out first.

        Example: appalens policy flows after.toml --policy after --against before.toml
        """
        from appalens.policy import registry
        from appalens.policy.comparison.flows import flow_conversations, flows
        from appalens.policy.guards.verify import refuse_unknown_names
        from appalens.policy.walking.choice import FlowChoice
        from appalens.policy.walking.traffic import Traffic

        choice = FlowChoice.of(source, sink)
        chosen_guard, notes = None, []
        if guard is not None:
            found = self._config(config, file)
            chosen_guard, notes = found.guard(guard), [found.note]
        with self._under(file, options, config) as (db, scope, policy, loading):
            if against is None:
                earlier = registry.previous(db, scope, policy, loading)
            else:
                earlier = registry.find(db, against, loading)
            traffic = Traffic.read(db, scope)
            choice.refuse_unknown([*traffic.tools, *policy.canonical_tools])
            if chosen_guard:
                refuse_unknown_names(policy, chosen_guard)
            if show == "flows":
                return answer(POLICY_FLOWS, flows(traffic, policy, earlier, choice, chosen_guard), *notes)
            rows = flow_conversations(traffic, policy, earlier, choice, chosen_guard)
            return answer(POLICY_FLOW_CONVERSATIONS, rows, *notes)

    def policy_simulate(
        self,
        new: Annotated[StrPath, Argument("The candidate policy.", "NEW", reads=Reads.POLICY)],
        *,
        against: Annotated[
            StrPath | None,
            Option(
                "The policy that ran. Default: the text added for the chosen policy.",
                "OLD",
                reads=Reads.POLICY,
            ),
        ] = None,
        **options: Unpack[TrafficOptions],
    ) -> Simulation:
        """Run a candidate policy against the recorded conversations.

        It shows how well the old policy reproduces the record, what the change opens, and which checks
        change.

        Example: appalens policy simulate after.toml --against before.toml --policy before
        """
        from appalens.api.policy_results import Simulation
        from appalens.policy import registry
        from appalens.policy.comparison.impact import compare
        from appalens.policy.comparison.simulate import simulate
        from appalens.policy.walking.past import Past
        from appalens.policy.walking.traffic import Traffic

        with self._under(against, options) as (db, scope, old, loading):
            candidate = registry.find(db, new, {**loading, "host": old.host})
            simulated = simulate(compare(old, candidate, Past(Traffic.read(db, scope), old)))
        changes, sentences = simulated.changes, (simulated.on_fidelity, simulated.on_opened)
        result = Simulation.answering("policy_simulate", changes.led_by(*sentences))
        result.opened = answer("policy_opened", simulated.opened)
        result.fidelity = answer("policy_fidelity", simulated.fidelity)
        result.summary = sentences
        return result

    def policy_propose(
        self,
        file: RunningPolicy = None,
        *,
        output: DraftsFolder = None,
        top: Annotated[int, Option("How many groups of blocks to work on.", "N")] = 5,
        config: ConfigFile = None,
        **options: Unpack[TrafficOptions],
    ) -> Result:
        """Draft changes for the blocks that cost the most conversations, from safest to most permissive.

        Each comes with its simulated effect, the other flows that it opens, a patch and .appa tests. None
        weakens a guard, and blocks that were decided as intended or later are left alone. The policy itself
        is never edited.

        Example: appalens policy propose after.toml --policy after -o proposals
        """
        from appalens.policy.drafts.propose import propose
        from appalens.report import proposals
        from appalens.report.review.memory.settled import settled_in

        if top < 1:
            raise UsageError(f"top cannot be {top}; give 1 or more")
        found = self._config(config, file)
        decided = found.content
        with self._under(file, options, config) as (db, scope, policy, _):
            settled = settled_in(db, scope, decided.decisions)
            proposed = propose(db, scope, policy, top=top, guards=decided.guards, settled=settled)
        proposed.notes.append(found.note)
        folder = None if output is None else Path(output).expanduser()
        if folder is not None and (removed := proposals.write(folder, proposals.files(proposed))):
            note = f"Files of an earlier run that were removed from {folder}: {len(removed):,}."
            proposed.notes.append(f"{note} Give each run its own folder to keep them.")
        return answer("policy_propose", proposals.table(proposed, folder))

    @contextmanager
    def _under(
        self, file: StrPath | None, options: TrafficOptions, config: StrPath | None = None
    ) -> Iterator[tuple[Database, Scope, Policy, LoadOptions]]:
        from appalens.policy import registry

        filters, loading = split(options)
        loading = with_version(loading, self._config(config, file).content.runtime)
        with self._scoped(Filters(producer="appa") | filters) as (db, scope):
            policy, scope = registry.choose(db, scope, file, loading)
            yield db, scope, policy, loading
