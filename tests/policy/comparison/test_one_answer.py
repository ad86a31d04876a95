"""On seeded random edits, `diff`, `simulate`, `impact` and `flows` give one and the true answer."""

import itertools
import json
import os
from collections import Counter

import pytest
from conversations import TRUSTED, UNTRUSTED, Story, rows, rules, save
from random_policies import ARGUMENTS, TOOLS, Maker
from telemetry import Traffic

import appalens
from appalens.policy.checks.scripts import parse_script
from appalens.policy.checks.testing import run_steps
from appalens.policy.comparison.impact import compare
from appalens.policy.evaluation.decisions import Passage
from appalens.policy.evaluation.evaluate import Evaluator
from appalens.policy.guards.telling import script
from appalens.policy.model.answers import YES

SEEDS = int(os.environ.get("APPALENS_POLICY_SEEDS", "150"))


def edits(seeds, change=lambda made: made):
    for seed in seeds:
        maker = Maker(seed)
        maker.generation = maker.generation or "0.44.0"
        made = change(maker.policy())
        first, second = maker.load(made), maker.load(change(maker.edit(maker.edit(made))))
        yield seed, maker, first, second
        yield seed, maker, second, first


def furthest(policy, calls):
    """How far the last call certainly gets, and how far it may, after the others ran as they are."""
    evaluator = Evaluator(policy)
    state, certain, possible = evaluator.start, True, True
    for call in calls:
        (branch,) = evaluator.check(state, *call).branches
        reach = branch.reach if possible else (Passage.REFUSED, Passage.REFUSED)
        reach = (reach[0] if certain else Passage.REFUSED, reach[1])
        state, certain, possible = branch.after, bool(reach[0]), bool(reach[1])
    return reach


def needs_no_other_call(made):
    """Without these, the calls of a flow are all that bears on it, so that two calls show its truth."""
    keys = ("requires.effects.contains", "requires.audience.within")
    rules = [{key: value for key, value in rule.items() if key not in keys} for rule in made["tool"]]
    return made | {
        "tool": rules,
        "root": made["root"] | {"audience.internal": ["dir:all"], "audience.self": ["dir:me"]},
    }


def test_a_call_that_certainly_gets_further_is_an_opened_flow_and_no_tightening():
    calls, tally = list(itertools.product(TOOLS, ARGUMENTS)), Counter()
    for seed, _, old, new in edits(range(SEEDS // 3), needs_no_other_call):
        impact = compare(old, new)
        ends = {flow.ends for flow in impact.flows}
        if ends:
            assert {row.direction for row in impact.changes} - {"tightens"}, seed
        for flow in [*([call] for call in calls), *itertools.product(calls, calls)]:
            if furthest(new, flow)[0] > furthest(old, flow)[1]:
                tools = [
                    tool if old.named(tool) or new.named(tool) else "mcp/other/other" for tool, _ in flow
                ]
                # A source that leaves nothing behind is no source: the flow is then one call or the other.
                assert {tuple(tools), *((None, tool) for tool in tools)} & ends, (seed, flow)
                tally["further"] += 1
        tally["closed"] += not ends
    assert min(tally["further"], tally["closed"]) > SEEDS / 15, tally


def test_each_opened_flow_has_a_witness_that_a_test_runs():
    tally = Counter()
    for seed, _, old, new in edits(range(SEEDS)):
        impact = compare(old, new)
        for flow in impact.flows:
            runs = impact.openings.witness(flow)
            assert runs[-1].call.tool == flow.sink, (seed, flow)
            assert flow.source in (None, *(run.call.tool for run in runs[:-1])), (seed, flow)
            if flow.is_certain:
                assert all(run.works is YES for run in runs), (seed, flow)
            if test := script(runs, []):
                outcomes = {step.outcome for step in run_steps(Evaluator(new), parse_script("t", test))}
                assert "failed" not in outcomes, (seed, test)
                tally[outcomes == {"passed"}] += 1
    assert tally[True] > max(SEEDS, tally[False]), tally


def recorded(folder, policy, name):
    """A store with every conversation of two calls, as telemetry of the policy would show it."""
    evaluator, traffic = Evaluator(policy), Traffic()
    for number, tools in enumerate(itertools.product(TOOLS, repeat=2)):
        state, root = evaluator.start, f"c{number}"
        for tool in tools:
            (branch,) = evaluator.check(state, tool, {}).branches
            if branch.refused:
                traffic.check(root, tool, error="undeclared_tool")
                continue
            offer = f"{traffic.next_id:016x}"
            if branch.gaps:
                traffic.block(root, tool, *{gap.kind for gap in branch.gaps}, offers=[])
                continue
            if branch.narrows:
                traffic.narrow(root, tool, offers=[offer])
                traffic.remedy(root, offer)
            traffic.check(root, tool)
            state = branch.after
    path = folder / f"{name}.jsonl"
    path.write_text("".join(f"{json.dumps(each)}\n" for each in traffic.documents()))
    lens = appalens.open(folder / f"{name}.duckdb")
    lens.ingest(path, workers=1)
    return lens


def known_from_the_tool_alone(made):
    """Telemetry has no arguments and no members, so these policies need neither."""

    def plain(entry):
        kept = {key: value for key, value in entry.items() if not set(map(str, value)) & UNKNOWABLE}
        return kept | {"name": entry["name"].partition("(")[0], "file": "root"}

    rules = list(map(plain, made["tool"]))
    return needs_no_other_call(made | {"tool": rules, "root": {}, "sanitizer": [], "*": False})


UNKNOWABLE = {"$to", "self", "internal", "@team"}


def pairs(rows):
    return set(rows.select("source", "sink").rows())


def test_the_four_commands_agree(tmp_path):
    tally = Counter()
    for number, (seed, maker, old, new) in enumerate(edits(range(SEEDS // 2), known_from_the_tool_alone)):
        if seed >= SEEDS // 30 and not compare(old, new).flows:
            continue  # most edits open nothing, and each one that is tried takes two stores
        folder, files = tmp_path / str(number), []
        for name, policy in (("old", old), ("new", new)):
            (folder / name).mkdir(parents=True)
            for file, text in policy.texts.items():
                (folder / name / file).write_text(text)
            files.append(folder / name / "appa.toml")
        options = {"generation": maker.generation}
        lens = appalens.open(folder / "none.duckdb")

        def flows_of(result, *parts):
            subjects = result.filter(result["part"].is_in(parts))["subject"]
            return {tuple(each.split(" → ")) if "→" in each else (None, each) for each in subjects}

        by_text = flows_of(lens.policy_impact(*files, traffic=False, **options), "untried_flow")
        directions = set(lens.policy_diff(*files, **options)["direction"])
        assert directions - {"tightens"} or not by_text, seed
        if not directions:
            continue

        lens = recorded(folder, old, "before")
        impact = lens.policy_impact(*files, traffic=True, **options)
        simulated = lens.policy_simulate(files[1], against=files[0], **options)
        assert flows_of(impact, "flow", "untried_flow") == by_text, seed
        assert pairs(simulated.opened) == flows_of(impact, "flow"), seed
        if simulated.opened.height:
            assert set(simulated["change"]) != {"unchanged"}, seed

        ran = recorded(folder, new, "after").policy_flows(files[1], against=files[0], **options)
        assert pairs(ran.filter(new=True)) == pairs(ran) & by_text, seed
        tally.update(
            tried=simulated.opened.height, new=ran.filter(new=True).height, old=ran.filter(new=False).height
        )
    assert min(tally["tried"], tally["new"], tally["old"]) > 3, tally


@pytest.mark.parametrize("traffic", [False, True])
def test_handing_a_persons_approvals_to_a_program_opens_the_same_flows_everywhere(tmp_path, traffic):
    def text(builtin):
        desk = '[[policy.authority]]\nname = "desk"\npermits = { trust_below = "trusted" }\n'
        binding = f'[externals.authorities.desk]\nbuiltin = "{builtin}"\n'
        return rules(web=UNTRUSTED, pay=TRUSTED) + desk + binding

    old, new = save(tmp_path, text("hitl"), "old.toml"), save(tmp_path, text("approve"), "new.toml")
    lens = Story().tell("a", "+web ^pay:trust_floor").tell("b", "pay").store(tmp_path)
    impact = lens.policy_impact(old, new, traffic=traffic)
    assert impact.filter(part="flow" if traffic else "untried_flow")["subject"].to_list() == [
        "mcp/t/web → mcp/t/pay"
    ]
    assert not impact.passed
    simulated = lens.policy_simulate(new, against=old)
    assert rows(simulated.opened, "source", "sink", "before", "after", "conversations") == [
        ("web", "pay", "needs a person", "needs a program", 1)
    ]
    assert rows(simulated.filter(change="easier"), "was", "checks") == [("blocked", 1)]
    assert rows(lens.policy_flows(new, against=old).filter(new=True), "source", "sink") == [("web", "pay")]
