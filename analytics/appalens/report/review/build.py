"""Puts a review together."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from difflib import get_close_matches

from appalens.analysis.log_only import notes_on_period
from appalens.analysis.scope import PRODUCERS, resolve
from appalens.errors import UsageError, check_choice
from appalens.notes import Level
from appalens.once import only_once
from appalens.report.review import stories
from appalens.report.review.editing import with_edits
from appalens.report.review.facts import Facts, Request
from appalens.report.review.findings import edits, guards, machines, records, regressions, risks
from appalens.report.review.findings.common import completed
from appalens.report.review.findings.dating import dated
from appalens.report.review.findings.merging import one_per_cause
from appalens.report.review.findings.ranking import Ranked, rank
from appalens.report.review.headlines import headlines, since_the_change
from appalens.report.review.memory import decisions, trends
from appalens.report.review.model import Content, Finding, Gone, Section
from appalens.report.review.policies import Policies
from appalens.report.review.producers import has_records, review_of
from appalens.report.review.producers.base import Rule
from appalens.report.review.sections import comparing, policy, quality
from appalens.report.review.summary import NOTHING_TO_REVIEW, since_the_last_review, summary
from appalens.store.database import Database

# These run whatever the store holds. Each producer lists its own in `producers/`.
RULES = (risks.risks, records.doubts)
POLICY_RULES = (
    guards.guards,
    machines.differing_policies,
    edits.opened_flows,
    edits.mismatches,
    regressions.regressions,
)


def build(db: Database, request: Request) -> Content:
    """Other threads work ahead on what needs no policy's text, while this one walks the recorded traffic.

    `facts` and `policies` keep the answers. An error on those threads is raised when its answer is asked for.
    """
    facts = _facts(db, request)
    # Each of these runs one thing at a time, which bounds the memory that they take.
    for_rules, for_traffic = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
    try:
        for_rules.submit(lambda: facts.status)
        if request.has_sections:  # this thread begins with the comparison, which these do not need
            for_rules.submit(_sections_of_producers, facts)
        for rule in reversed(_rules(facts)):  # this thread starts with the first rule
            for_rules.submit(_apply, facts, rule)
        policies = Policies(facts)
        for text in (policies.old, policies.new):
            if text and text.scope:
                for_traffic.submit(policies.traffic, text)
        return _content(facts, policies, request)
    finally:
        for_rules.shutdown(cancel_futures=True)
        for_traffic.shutdown(cancel_futures=True)


def _content(facts: Facts, policies: Policies, request: Request) -> Content:
    previous, decided = request.previous, request.config.decisions
    findings = decisions.with_decisions(_found(facts, policies), decided, previous)
    times = [time for name in facts.producers for time in review_of(name).times(facts) if time]
    last_time = max(times, default=None)
    filters = facts.command.filters(facts.scope)
    if producer := request.filters.get("producer"):
        filters["producer"] = producer
    warnings = [
        *policies.notes,
        *decisions.notes_on(findings, decided, previous, policies.guards),
        *notes_on_period(facts.db, facts.scope),
        *_notes_on_rules(facts),
        *risks.notes_on_arguments(facts),
    ]
    notes: list[str] = []
    agreement = quality.evaluator_sentence(facts) if "appa" in facts.producers else None
    for note in filter(None, [agreement, request.note_on_config]):
        (warnings if note.level is Level.WARNING else notes).append(note)

    simulated = [id.partition("@")[0] in request.simulated_policies for id in facts.command.names]
    if any(simulated) and not all(simulated):
        warnings.append("The store holds the demo's simulated data beside other data.")

    gone, news = list[Gone](), None
    if previous:
        findings = trends.with_trends(findings, previous)
        conversations = facts.conversations(facts.now) if "appa" in facts.producers else None
        gone, not_gone = trends.gone_since(previous, findings, conversations, policies)
        news = since_the_last_review(findings, gone)
        warnings += [*not_gone, *trends.doubts_about(previous, filters, last_time)]

    ranked, figures = rank(findings), list(headlines(facts, policies))
    said = summary(ranked, news, since_the_change(facts, policies, figures))
    if not facts.producers and not ranked.top:
        said = NOTHING_TO_REVIEW
    if request.only_finding is not None:
        ranked, gone = Ranked([_named(findings, request.only_finding)], [], [], []), []
    change, top = facts.change, with_edits(policies, ranked.top)
    return Content(
        summary=said,
        is_simulated=bool(simulated) and all(simulated),
        first_time=min(times, default=None),
        last_time=last_time,
        holds=[review_of(name).holds(facts) for name in facts.producers],
        producers=facts.producers,
        filters=filters,
        sides=(facts.name(change.before), facts.name(change.after)) if change else None,
        headlines=figures,
        findings=top if request.brief else _with_evidence(facts.db, top),
        more_findings=ranked.more,
        unlisted=ranked.unlisted,
        decided=ranked.set_aside,
        unmatched_decisions=decisions.unmatched(findings, decided),
        gone=gone,
        decide_command=_decide_command(facts, request),
        only_finding=request.only_finding,
        sections=_sections(facts, policies) if request.has_sections else [],
        in_brief=[line for name in facts.producers for line in review_of(name).in_brief(facts)],
        warnings=warnings,
        notes=notes,
    )


def findings_of(db: Database, request: Request) -> list[Finding]:
    """Every finding, without its evidence, decision or trend."""
    facts = _facts(db, request)
    return _found(facts, Policies(facts))


def _rules(facts: Facts) -> list[Rule]:
    return [*RULES, *(rule for name in facts.producers for rule in review_of(name).rules)]


@only_once
def _apply(facts: Facts, rule: Rule) -> list[Finding]:
    return list(rule(facts))


def _found(facts: Facts, policies: Policies) -> list[Finding]:
    of_producers = [rule for name in facts.producers for rule in review_of(name).policy_rules]
    found = [each for rule in (*POLICY_RULES, *of_producers) for each in rule(facts, policies)]
    found += [each for rule in _rules(facts) for each in _apply(facts, rule)]
    return one_per_cause(completed(facts, dated(facts, each)) for each in found)


def _notes_on_rules(facts: Facts) -> Iterator[str]:
    """A note for each producer that has no rules, so that its lack of findings does not reassure."""
    for name in facts.producers:
        if review_of(name).needs_rules and not review_of(name).rules:
            label = facts.of(name).abilities.label
            yield f"The review has no rules of its own for {label}, so it may miss problems there."


@only_once
def _sections_of_producers(facts: Facts) -> list[Section]:
    return [section for name in facts.producers for section in review_of(name).sections(facts)]


def _sections(facts: Facts, policies: Policies) -> list[Section]:
    """Without the tables that have no rows. A section that only says what data is missing goes last."""
    found = [*comparing.sections(facts), *policy.sections(facts, policies), *_sections_of_producers(facts)]
    found.append(quality.section(facts))
    found = [replace(each, exhibits=[one for one in each.exhibits if one.total_rows]) for each in found]
    return sorted(found, key=lambda each: not each.exhibits)


def _facts(db: Database, request: Request) -> Facts:
    scope = resolve(db, request.filters | {"producer": "appa"})
    if (only := request.filters.get("producer")) is not None:
        check_choice("producer", only, PRODUCERS)
        if only != "appa" and (scope.policies or scope.tools):
            raise UsageError(f"a review of {only} cannot be filtered by policy or tool")
    return Facts(db, request, scope, has_records)


def _with_evidence(db: Database, findings: Sequence[Finding]) -> list[Finding]:
    """Each finding with its evidence, and each example in that with its story."""
    gathered = [finding.gather() for finding in findings]
    events = stories.read(db, [example.conversation for each in gathered for example in each.examples])
    complete = []
    for finding, evidence in zip(findings, gathered, strict=True):
        subjects = frozenset(each.subject for each in (finding, *finding.symptoms) if each.subject)
        names = evidence.tools or subjects
        examples = [
            replace(example, story=stories.tell(events[example.conversation], names))
            for example in evidence.examples
        ]
        complete.append(replace(finding, evidence=replace(evidence, examples=examples)))
    return complete


def _named(findings: Sequence[Finding], id: str) -> Finding:
    """That finding, with its symptoms' evidence. An id that only a symptom has leads to its cause."""
    known = {id: each for each in findings for id in each.ids} | {each.id: each for each in findings}
    if id not in known:
        problem = no_such_finding(id, known, "this review")
        raise UsageError(f"{problem}; give the filters and policy files of the review that listed it")
    symptoms = [replace(each, evidence=each.gather()) for each in known[id].symptoms]
    return replace(known[id], symptoms=symptoms)


def no_such_finding(id: str, known: Collection[str], where: str) -> str:
    """The message, with the nearest id if there is a near one."""
    near = get_close_matches(id, list(known), n=1, cutoff=0.8)
    hint = f" (did you mean {near[0]}?)" if near else ""
    return f"{where} has no finding {id}{hint}"


def _decide_command(facts: Facts, request: Request) -> str:
    command = "decide ID --as VERDICT --reason TEXT"
    config = request.config_option
    if facts.scope.until:  # `decide --until` is the decision's own date
        return facts.command.storeless(f"{command} --review REVIEW.json", config=config)
    options: dict[str, object] = {
        "producer": request.filters.get("producer"),
        "before": request.before,
        "after": request.after,
        "policy-file": list(request.policy_files),
        **request.reading_flags,
    }
    return facts.command(command, facts.scope, **options, config=config)
