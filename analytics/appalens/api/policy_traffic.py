"""A policy against the recorded conversations."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from appalens.api.base import Base, Names, StrPath, answer, listed
from appalens.api.policy_options import (
    ConfigFile,
    LoadOptions,
    RunningPolicy,
    TrafficOptions,
    split,
    with_version,
)
from appalens.errors import UsageError
from appalens.questions.options import Argument, Option, Reads
from appalens.questions.policy import POLICY_FLOW_CONVERSATIONS, POLICY_FLOWS, POLICY_INIT

if TYPE_CHECKING:
    from appalens.analysis.scope import Scope
    from appalens.api.config_file import FoundConfig
    from appalens.api.policy_results import PullRequest, Simulation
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

        with self._under(file, options, self._config(None, file)) as (db, scope, policy):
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

        With `guard` it needs no policy.

        Example: appalens policy flows after.toml --policy after --against before.toml
        """
        from appalens.policy import registry
        from appalens.policy.comparison.flows import NO_PROOF, flow_conversations, flows, forbidden_flows
        from appalens.policy.guards.breaches import Breaches
        from appalens.policy.guards.verify import refuse_unknown_names
        from appalens.policy.walking.choice import FlowChoice
        from appalens.policy.walking.traffic import Traffic

        choice, found = FlowChoice.of(source, sink), self._config(config, file)
        chosen_guard = None if guard is None else found.guard(guard)
        with self._with_calls(options, found) as (db, scope, loading):
            policy = earlier = None
            if file is not None or chosen_guard is None or registry.has_text(db, scope):
                policy, scope = registry.choose(db, scope, file, loading)
                if against is None:
                    earlier = registry.previous(db, scope, policy, loading)
                else:
                    earlier = registry.find(db, against, loading)
            traffic = Traffic.read(db, scope)
            choice.refuse_unknown([*traffic.tools, *(policy.canonical_tools if policy else ())])
            if chosen_guard is None:
                assert policy
                if show == "flows":
                    return answer(POLICY_FLOWS, flows(traffic, policy, earlier, choice))
                return answer(POLICY_FLOW_CONVERSATIONS, flow_conversations(traffic, policy, earlier, choice))
            if policy:
                refuse_unknown_names(policy, chosen_guard)
            breaches = Breaches(traffic, policy, chosen_guard, choice)
            if show == "flows":
                return answer(POLICY_FLOWS, forbidden_flows(breaches, earlier), found.note)
            return answer(POLICY_FLOW_CONVERSATIONS, breaches.conversations(), NO_PROOF, found.note)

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
        change. On Claude Code's transcripts it needs no old policy, and shows what this one would have
        blocked or sent to a person.

        Example: appalens policy simulate after.toml --against before.toml --policy before
        """
        from appalens.api.policy_results import Simulation
        from appalens.policy import registry
        from appalens.policy.comparison.impact import compare
        from appalens.policy.comparison.simulate import simulate, simulate_first
        from appalens.policy.walking.past import Past
        from appalens.policy.walking.traffic import Traffic

        with self._with_calls(options, self._config(None, against or new)) as (db, scope, loading):
            is_first = against is None and not scope.abilities.has_policies
            old, scope = registry.choose(db, scope, new if is_first else against, loading)
            past = Past(Traffic.read(db, scope), old)
            if is_first:
                simulated = simulate_first(past)
            else:
                simulated = simulate(
                    compare(old, registry.find(db, new, {**loading, "host": old.host}), past)
                )
        changes, sentences = simulated.changes, (simulated.on_fidelity, simulated.on_opened)
        result = Simulation.answering("policy_simulate", changes.led_by(*sentences))
        result.opened = answer("policy_opened", simulated.opened)
        result.fidelity = answer("policy_fidelity", simulated.fidelity)
        result.summary = sentences
        return result

    def policy_init(
        self,
        file: Annotated[
            StrPath | None,
            Argument("A policy to complete. Default: draft a first one.", "[FILE]", reads=Reads.POLICY),
        ] = None,
        *,
        output: Annotated[
            StrPath | None, Option("Write the policy or its patch, the guards, tests and page here.", "DIR")
        ] = None,
        tools: Annotated[
            StrPath | None, Option("An MCP server's answer to tools/list.", "FILE", reads=Reads.FILE)
        ] = None,
        server: Annotated[str | None, Option("That server's name in your agent's settings.", "NAME")] = None,
        confirm: Annotated[Names, Option("A listed tool whose hints may loosen its rule.", "TOOL")] = (),
        config: ConfigFile = None,
        **options: Unpack[TrafficOptions],
    ) -> PullRequest:
        """Draft a first appa.toml from the tools that were used, with guards, tests and a page on its cost.

        It keeps the guards of your appalens.toml, and asks a person about any tool that it cannot classify.
        With FILE it drafts only the rules that this policy lacks. Exits 1 if the draft leaves a guard
        unproved.

        Example: appalens policy init after.toml -o missing-rules
        """
        from appalens.api.policy_results import PullRequest
        from appalens.policy.loading.load import load_policy
        from appalens.policy.loading.sources import read_text
        from appalens.policy.starting.first import Tools, first_policy, lacking_rules
        from appalens.policy.starting.tool_lists import ToolList, read_tool_list
        from appalens.policy.walking.traffic import Traffic
        from appalens.report.policy import first_policy as report
        from appalens.report.policy.folder import write

        if (tools is None) != (server is None):
            raise UsageError("give --tools and --server together: a list of tools does not name its server")
        found = self._config(config, file)
        loading = with_version(split(options)[1], found.content.runtime)
        of_server = read_tool_list(Path(tools).expanduser(), server) if tools and server else ToolList({}, [])
        confirmed = [name if "/" in name else f"mcp/{server}/{name}" for name in listed(confirm)]
        before = None if file is None else load_policy(file, **loading)
        with ExitStack() as stack:
            traffic = Traffic.empty()
            if tools is None or self.path.exists():
                db, scope, _ = stack.enter_context(self._with_calls(options, found))
                traffic = Traffic.read(db, scope)
            if not traffic.tools and tools is None:
                raise UsageError("no call matches; load Claude Code's transcripts, or give --tools")
            known = Tools(traffic, of_server.hints, confirmed)
            if before is None:
                own_text = read_text(found.path) if found.content.path else ""
                drafted = first_policy(known, found.content, own_text, loading.get("generation"))
            else:
                drafted = lacking_rules(before, known, found.content.guards)
            notes = [*of_server.notes, *(drafted.tried.changes.notes if drafted.tried else ()), found.note]
            result = PullRequest.answering(POLICY_INIT, report.table(drafted), *notes)
        result.verdict, result.markdown = report.verdict(drafted), report.page(drafted, notes)
        result.passed = drafted.keeps_its_guards
        if output is not None:
            write(Path(output).expanduser(), report.files(drafted, result.markdown))
        return result

    @contextmanager
    def _under(
        self, file: StrPath | None, options: TrafficOptions, config: FoundConfig
    ) -> Iterator[tuple[Database, Scope, Policy]]:
        """The store, with the policy that ran and the scope of its calls."""
        from appalens.policy import registry

        with self._with_calls(options, config) as (db, scope, loading):
            policy, scope = registry.choose(db, scope, file, loading)
            yield db, scope, policy

    @contextmanager
    def _with_calls(
        self, options: TrafficOptions, config: FoundConfig
    ) -> Iterator[tuple[Database, Scope, LoadOptions]]:
        """The store with the scope of OpenAPPA's checks or, where it has none, of Claude Code's calls."""
        from appalens.analysis.scope import resolve
        from appalens.policy.walking.reading import producer_of_calls

        filters, loading = split(options)
        with self._store.read() as db:
            scope = resolve(db, filters | {"producer": producer_of_calls(db, filters.get("producer"))})
            yield db, scope, with_version(loading, config.content.runtime)
