"""The conversations behind a flow, and those that broke a guard."""

from datetime import datetime

import pytest
from conversations import PRIVATE, PUBLIC, SPAWN, TRUSTED, UNTRUSTED, Story, rows, rules, save
from log_rows import FETCH, POLICY, READ, SEND, Root, database, label

import appalens
from appalens.errors import InputError, UsageError
from appalens.policy.loading.load import load_texts
from appalens.policy.model.senders import sends_out

PERSON = """
[[policy.authority]]
name = "lead"
[policy.authority.permits]
trust_below = "trusted"
[externals.authorities.lead]
builtin = "hitl"
"""
TEXT = rules(web=UNTRUSTED, crm=PRIVATE, wiki="", edit="", send="", pay=TRUSTED) + SPAWN + PERSON
GUARDS = """
[[guard]]
name = "three"
after = ["mcp/t/web"]
also_after = ["mcp/t/crm"]
never = ["mcp/t/send"]

[[guard]]
name = "unlabelled"
after = ["mcp/t/wiki"]
never = ["mcp/t/send"]

[[guard]]
name = "always"
never = ["mcp/t/pay"]

[[guard]]
name = "approved"
never = ["mcp/t/pay"]
unless = "person"

[[guard]]
name = "misspelt"
never = ["mcp/t/sned"]
"""


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flows")
    story = Story()
    story.tell("both", "edit +web +crm edit send send")
    story.tell("twin", "edit +web +crm edit send send")
    story.tell("reversed", "+crm send +web send")
    story.tell("late", "send +web edit ^pay:trust_floor")
    story.tell("refused", "~web +crm wiki send")
    story.tell("delegated", "spawn +web@x +crm send")
    story.tell("clean", "pay")
    lens, file, config = story.store(folder), save(folder, TEXT), save(folder, GUARDS, "appalens.toml")

    def ask(**options):
        return lens.policy_flows(file, config=config, **options)

    ask.lens = lens
    return ask


def test_each_conversation_has_its_first_source_call_and_sink_call(ask):
    found = ask(show="conversations", source="web", sink="mcp/t/se*")
    assert rows(found, "conversation", "source_depth", "sink_depth", "checks", "certainty") == [
        ("both", 3, 7, 2, "certain"),
        ("delegated", 3, 6, 1, "possible"),
        ("reversed", 5, 6, 1, "certain"),
        ("twin", 3, 7, 2, "certain"),
    ]
    times = dict(ask.lens.sql("SELECT depth, time FROM checks WHERE conversation = 'twin'").rows())
    assert found.filter(conversation="twin").select("source_time", "sink_time").row(0) == (times[3], times[7])
    assert isinstance(times[3], datetime)


def test_the_conversations_add_up_to_the_flows(ask):
    keys = ("source", "sink", "label", "certainty")
    groups = ask(show="conversations").group_by(keys).agg("checks")
    summed = {row[:-1]: (sum(row[-1]), len(row[-1])) for row in groups.rows()}
    assert summed == {row[:-2]: row[-2:] for row in ask().select(*keys, "checks", "conversations").rows()}


def test_senders_rank_first_and_private_data_before_untrusted(ask):
    found = ask()
    assert found.select("source", "sink").row(0) == ("mcp/t/crm", "mcp/t/send")
    assert found["sends_out"].to_list() == sorted(found["sends_out"], reverse=True)
    assert set(found.filter(sends_out=True)["sink"]) == {"mcp/t/send", "mcp/t/web", "mcp/t/edit"}


def test_a_sender_is_told_by_its_rule_or_its_name():
    policy = load_texts({"p": rules(tell=PUBLIC)}, "p")
    senders = ["mcp/t/tell", "host/claude-code/WebFetch", "mcp/t/create_pull_request", "mcp/t/sendMail"]
    others = ["host/claude-code/Read", "mcp/t/get_post", "mcp/postgres/query", "mcp/filesystem/create_file"]
    assert [tool for tool in senders + others if sends_out(policy, tool)] == senders


def test_a_guard_with_two_reads_needs_both_in_either_order(ask):
    found = ask(guard="three", show="conversations")
    assert rows(found, "conversation", "source_depth", "also_source_depth", "sink_depth", "certainty") == [
        ("both", 3, 5, 7, "certain"),
        ("delegated", 3, 5, 6, "possible"),
        ("reversed", 5, 2, 6, "certain"),
        ("twin", 3, 5, 7, "certain"),
    ]
    assert "was broken by 5 calls in 3 conversations" in " ".join(found.notes)
    certain = ask(guard="three").filter(certainty="certain")
    assert rows(certain, "source", "label", "checks", "conversations") == [
        ("crm", "private", 5, 3),
        ("web", "untrusted", 5, 3),
    ]


def test_a_guard_needs_no_label_and_no_source(ask):
    assert rows(ask(guard="unlabelled"), "source", "sink", "label", "checks") == [("wiki", "send", None, 1)]
    assert rows(ask(guard="always"), "source", "sink", "conversations") == [(None, "pay", 2)]
    assert ask(guard="always", sink="send", show="conversations").is_empty()


def test_a_persons_approval_is_no_breach(ask):
    assert ask(guard="approved", show="conversations")["conversation"].to_list() == ["clean"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sink": "mcp/t/sned"}, "did you mean 'mcp/t/send'"),
        ({"guard": "tree"}, "no guard 'tree'.*it has 'three'"),
        ({"guard": "misspelt"}, "matches no tool"),
        ({"show": "calls"}, "choose from flows, conversations"),
    ],
)
def test_a_misspelling_never_reads_as_no_flow(ask, options, message):
    with pytest.raises((UsageError, InputError), match=message):
        ask(**options)


@pytest.mark.parametrize(("content", "has_file"), [("full", False), ("none", True), ("none", False)])
def test_the_event_log_gives_the_very_call(tmp_path, content, has_file):
    def conversation(name, path):
        root = Root(name)
        root.allow(READ, {"path": path})  # it never ends
        root.result(root.allow(READ, {"path": "notes.txt"}))
        root.result(root.allow(READ, {"path": path}, call_id="source"))
        root.allow(SEND, {"to": "a@example.com"}, call_id="sink")
        return root

    lens = appalens.open(tmp_path / "store.duckdb")
    log = database(tmp_path / "data/appa.db", conversation("out", ".env"), conversation("in", "a.py"))
    lens.ingest(log, content=content, workers=1)
    if not has_file:
        log.unlink()
    guard = f'[[guard]]\nname = "keys"\nafter = ["{READ}(path:*.env)"]\nnever = ["{SEND}"]\n'
    listed = lens.policy_flows(guard="keys", config=save(tmp_path, guard, "g.toml"), show="conversations")
    if content == "full" or has_file:
        assert listed.select("conversation", "source_call_id", "sink_call_id", "sink_time").rows() == [
            ("out", "source", "sink", None)
        ]
    else:
        assert listed["certainty"].to_list() == ["possible", "possible"]
        assert any("--content full" in note.terminal for note in listed.notes)


def test_a_subagents_read_is_no_source_until_it_returns(tmp_path):
    root = Root("cc:1", POLICY)
    root.subagent("cc:1:a", root.allow(READ))
    root.result(root.allow(FETCH, by="cc:1:a", call_id="kept"), label(0))
    root.result(root.allow(FETCH, call_id="own"), label(0))
    root.allow(SEND, {"to": "a@example.com"})
    lens = appalens.open(tmp_path / "store.duckdb")
    lens.ingest(database(tmp_path / "data/appa.db", root), workers=1)
    assert lens.policy_flows(show="conversations", sink=SEND)["source_call_id"].to_list() == ["own"]
