"""Which policy text goes with which traffic, and what the policy commands say of the two."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from appalens.analysis.comparison import Side
from appalens.analysis.deployments import History
from appalens.analysis.scope import Scope
from appalens.english import listed
from appalens.errors import InputError, UsageError
from appalens.once import only_once
from appalens.policy import registry
from appalens.policy.comparison import diff
from appalens.policy.comparison.flows import flows
from appalens.policy.comparison.impact import compare
from appalens.policy.comparison.simulate import Cost, Simulated, simulate
from appalens.policy.guards.verify import Verified, verify_usable
from appalens.policy.model.policy import Policy
from appalens.policy.walking.explain import explain
from appalens.policy.walking.past import Past
from appalens.policy.walking.traffic import Traffic
from appalens.report.review.facts import Facts
from appalens.table import Table


@dataclass(frozen=True)
class Text:
    """A policy, the word that names it in a command, and the traffic that ran under it if there is any."""

    policy: Policy = field(compare=False)  # the word names it, however often it was loaded
    word: str
    scope: Scope | None = None


@dataclass(frozen=True)
class Ran:
    """A policy that ran in the period."""

    word: str
    scope: Scope
    text: Text | None
    why_no_text: str
    still_runs: bool
    machines: Sequence[str] = ()  # the known ones on which it is the last policy

    @property
    def words(self) -> str:
        return f"{self.word} (on {listed(self.machines, most=3)})" if self.machines else self.word


class Policies:
    """`old` and `new` are the two sides of a change. `current` is the last of them that has traffic."""

    def __init__(self, facts: Facts) -> None:
        request, files = facts.request, facts.request.policy_files
        self.facts, self.reading, self.guards = facts, request.reading, request.config.guards
        self.config, self._flags = request.config_option, request.reading_flags
        self.notes: list[str] = []
        self.old: Text | None = None
        self.new: Text | None = None
        if len(files) > 2:
            raise UsageError("a review takes one policy file, or two: the old one, then the new one")
        given = [Text(registry.find(facts.db, file, self.reading), file) for file in files]
        if "appa" in facts.producers and facts.extent["spans"]:
            self.old, self.new = self._match(given)
        elif given:
            self.old = given[0] if len(given) == 2 else None
            self.new = given[-1]
            if scope := self.unchecked_scope:
                self.notes.append(self._note_on_cost(self.new, scope))
            else:
                self.notes.append("The policy cannot be tied to any check: that takes APPA's spans.")
        if facts.later and facts.later.by_policy and not (self.old and self.new):
            self.notes.append(
                "What the change opened is unknown. Give both texts: --policy-file OLD --policy-file NEW."
            )
        self.current = next((text for text in (self.new, self.old) if text and text.scope), None)
        self.scope = self.current.scope if self.current else None  # the traffic under it

    def _match(self, given: list[Text]) -> tuple[Text | None, Text | None]:
        """Files go to the sides in their order, unless the record contradicts that and allows another."""
        change = self.facts.change
        now = self.facts.now
        if not now.policies and (newest := self.facts.ask(History, now).current()):
            now = replace(now, policies=newest.ids)
        then = change.before.scope if change and change.before.by_policy else None
        old, new = self._added(then), self._added(now)
        if not given:
            return old or (new and self._added_before(new)), new
        last = self._tied(given[-1], now)
        if len(given) == 1:
            if then and not self._fits(last) and self._fits(first := self._tied(given[0], then)):
                self.notes.append(f"{first.word} was taken as the earlier policy: only that record fits it.")
                return first, new
            return old or self._added_before(last), last
        first = self._tied(given[0], then)
        if not self._fits(last) and self._fits(running := self._tied(given[0], now)):
            if then is None or not self._fits(swapped := self._tied(given[1], then)):
                self.notes.append(f"{last.word} was taken as a draft: the record fits {first.word} instead.")
                return running, given[1]
            self.notes.append(
                f"{running.word} was taken as the later policy: the record fits only that order."
            )
            return swapped, running
        return first, last

    def _added(self, scope: Scope | None) -> Text | None:
        if (
            scope
            and scope.policies
            and (policy := registry.registered(self.facts.db, scope.policies, self.reading))
        ):
            return Text(policy, self.facts.command.policy(scope.policies), scope)
        return None

    def _added_before(self, text: Text) -> Text | None:
        """The text added for the policy before, whose traffic the filters leave out."""
        assert text.scope
        added = self._added(Scope(policies=registry.replaced(self.facts.db, text.scope, text.policy)))
        return added and replace(added, scope=None)

    def _tied(self, text: Text, scope: Scope | None) -> Text:
        if scope is None:
            return text
        policy, _ = registry.choose(self.facts.db, scope, text.word, self.reading)
        return Text(policy, text.word, scope)

    @cached_property
    def ran(self) -> list[Ran]:
        """Every policy with checks in the period. The one that the review is mostly about comes first."""
        facts, found = self.facts, []
        history = facts.ask(History)
        for policy in reversed(history.policies if "appa" in facts.producers else []):
            ids = tuple(key for key in policy.ids if key in (facts.scope.policies or policy.ids))
            deployments = history.running().get(policy, [])
            machines = sorted(each.machine for each in deployments if each.machine)
            for part in self._by_text(replace(facts.scope, policies=ids)):
                side = Side(policy.label, part.scope, by_policy=True)
                found.append(
                    replace(part, still_runs=bool(deployments) or facts.still_runs(side), machines=machines)
                )
        if not (main := self.guarded):
            return found
        if main.scope is None or not found:
            return [Ran(main.word, facts.scope, main, "", still_runs=True), *found]
        first = [replace(each, still_runs=True) for each in found if each.word == main.word]
        return [*first, *(each for each in found if each.word != main.word)]

    def _by_text(self, scope: Scope) -> list[Ran]:
        """One entry, unless the ids share a name and not a text."""
        ids = scope.policies or ()
        for text in (self.new, self.old):
            if text and text.scope and set(ids).issubset(text.scope.policies or ()):
                return [Ran(text.word, scope, replace(text, scope=scope), "", still_runs=False)]
        try:
            added, why_not = self._added(scope), "The store does not have its text."
        except InputError as error:
            added, why_not = None, f"Its text cannot be read: {error}."
        if added is None and len(ids) > 1:
            return [part for key in ids for part in self._by_text(replace(scope, policies=(key,)))]
        return [Ran(self.facts.command.policy(ids), scope, added, why_not, still_runs=False)]

    def _fits(self, text: Text) -> bool:
        return not self.contradicted(text)["checks"]

    def contradicted(self, text: Text) -> dict[str, int]:
        """The `checks` and `conversations` that `text` would have decided otherwise than the record."""
        target = self.new if text is self.old and self.new else text
        fidelity = self.simulation(text, target).fidelity
        return fidelity.row(by_predicate=pl.col("fidelity") == "contradicted", named=True)

    def traffic(self, text: Text) -> Traffic:
        assert text.scope
        return self.traffic_in(text.scope)

    @only_once
    def traffic_in(self, scope: Scope) -> Traffic:
        return Traffic.read(self.facts.db, scope)

    @property
    def unchecked_scope(self) -> Scope | None:
        """The calls in the review that no policy checked, if there are any."""
        return self.facts.of("claude-code") if "claude-code" in self.facts.producers else None

    def _note_on_cost(self, text: Text, scope: Scope) -> str:
        policy, _ = registry.choose(self.facts.db, scope, text.word, self.reading)
        cost = Cost.of(Past(self.traffic_in(scope), policy))
        command = self.facts.command(
            "policy simulate", scope, text.word, producer=scope.producer, **self._flags
        )
        return f"{policy.root} was tried on the transcripts. {cost} `{command}` shows the calls."

    @only_once
    def simulation(self, ran: Text, candidate: Text) -> Simulated:
        return simulate(compare(ran.policy, candidate.policy, Past(self.traffic(ran), ran.policy)))

    @cached_property
    def diff(self) -> Table | None:
        return (
            diff.table(compare(self.old.policy, self.new.policy).changes) if self.old and self.new else None
        )

    def is_about_another_tool(self, subject: str) -> bool:
        """Whether the edit of `subject` is to a rule that decides none of the tools that were asked for."""
        tools = self.facts.scope.tools
        if not tools:
            return False
        texts = [text.policy for text in (self.old, self.new) if text]
        rules = {rule.name for policy in texts for rule in policy.rules}
        theirs = {rule.name for policy in texts for tool in tools for rule in policy.candidates(tool)}
        return subject in rules - theirs

    @cached_property
    def simulated(self) -> Simulated | None:
        """The new policy against the old one's traffic."""
        return self.simulation(self.old, self.new) if self.old and self.old.scope and self.new else None

    @cached_property
    def causes(self) -> Table | None:
        return explain(self.traffic(self.current), self.current.policy) if self.current else None

    @cached_property
    def flows(self) -> Table | None:
        previous = self._previous.policy if self._previous else None
        return flows(self.traffic(self.current), self.current.policy, previous) if self.current else None

    @property
    def guarded(self) -> Text | None:
        """The policy whose guards are judged: the one that runs or, with no traffic, the one given."""
        return self.current or self.new

    @cached_property
    def verified(self) -> Verified:
        return self.verified_under(self.guarded) if self.guarded else Verified([], {})

    def verified_under(self, text: Text) -> Verified:
        return self._verified(replace(text, scope=None))

    @only_once
    def _verified(self, text: Text) -> Verified:
        return verify_usable(text.policy, self.guards)

    @property
    def _previous(self) -> Text | None:
        return self.old if self.current is self.new else None

    def command(self, name: str, tool: str | None = None, **options: object) -> str:
        """`policy explain`, `flows` or `propose` on the current policy."""
        assert self.current and self.scope
        if name == "flows" and self._previous:
            options["against"] = self._previous.word
        if name == "propose":
            options["config"] = self.config
        scope = replace(self.scope, tool=tool or self.scope.tool)
        return self._on(name, self.current, scope, options)

    def on_traffic(self, name: str, text: Text, **options: object) -> str:
        """A `policy` command that reads the guards, on the traffic that ran under `text`."""
        assert text.scope
        scope = replace(text.scope, tool=None) if name in ("tighten", "change") else text.scope
        return self._on(name, text, scope, options | {"config": self.config})

    def _on(self, name: str, text: Text, scope: Scope, options: dict[str, object]) -> str:
        """Leaves out what the command finds by itself: the text for an id, and the only id there is."""
        command = self.facts.command
        is_in_store = bool(scope.policies) and text.word == command.policy(scope.policies or ())
        if len(command.names) == 1:
            scope = replace(scope, policies=None)
        return command(
            f"policy {name}", scope, *([] if is_in_store else [text.word]), **options, **self._flags
        )

    def simulate_command(self, ran: Text, candidate: Text, show: str | None = None) -> str:
        options = {"against": ran.word, "show": show, **self._flags}
        return self.facts.command("policy simulate", ran.scope, candidate.word, **options)

    def verify_command(self, text: Text) -> str:
        return self._on_texts("verify", [text.word], config=self.config)

    def diff_command(self, old: Text, new: Text) -> str:
        return self._on_texts("diff", [old.word, new.word])

    def _on_texts(self, name: str, words: list[str], **options: object) -> str:
        """Such a command needs the store only for a registered name."""
        are_files = all(Path(word).expanduser().is_file() for word in words)
        command = self.facts.command.storeless if are_files else self.facts.command
        return command(f"policy {name}", None, *words, **options, **self._flags)
