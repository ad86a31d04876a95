"""What appa.db gives, row shape by row shape."""

import json

import pyarrow as pa
import pytest
from log_rows import (
    ACCEPT,
    FETCH,
    POLICY,
    PUSH,
    READ,
    RUN,
    SEND,
    Root,
    answer,
    browsing,
    database,
    label,
    sha,
)

import appalens
from appalens.errors import InputError
from appalens.store import loading

THREE_RANKS = POLICY.replace("version = 2", 'version = 2\ntrust_chain = ["hostile", "suspicious", "trusted"]')


def with_subagent():
    root = Root("spawning")
    returns = {"id": 0, "steps": [{"Return": "Raw"}], "required": []}
    offer = root.accept(root.deny(READ, plan=returns, spawn={"index": 0, "kind": "Single"}))
    root.subagent("child", root.allow(READ, using=offer, spawn={"index": 0, "kind": "Single"}))
    offer = root.accept(root.deny(FETCH, plan=ACCEPT, by="child"), by="child")
    root.result(root.allow(FETCH, using=offer, by="child"), label(0))
    root.allow(PUSH)
    value = {"body": "found", "label": label(0)}
    root.add(root.fact("ValueAdmitted", value=value, provenance={"ChildReturn": {"child": "child"}}))
    root.deny(PUSH)
    return root


def revised():
    root = browsing("revised")
    root.revise(THREE_RANKS)
    root.deny(PUSH)
    return root


def forked():
    origin = {
        "parent_root": "new",
        "parent": "new",
        "label": label(0),
        "effects": ["sent"],
        "reservations": [],
    }
    root = Root("forked", forked_from=origin)
    root.deny(PUSH)
    return root


def taken_by_the_runtime():
    root = Root("automatic")
    offer = root.accept(root.deny(FETCH, plan=ACCEPT, call_id="same"), initiator="auto_apply")
    root.allow(FETCH, using=offer, call_id="same")
    return root


def with_unknown_facts():
    root = Root("later")
    root.add(root.fact("Teleported", where="away"), root.fact("Teleported"), host={"kind": "novel"})
    root.allow(READ)
    return root


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("log")
    roots = browsing("old", revision=None), browsing("new"), with_subagent(), revised(), forked()
    lens = appalens.open(folder / "store.duckdb")
    return lens, lens.ingest(
        database(folder / "appa.db", *roots, taken_by_the_runtime(), with_unknown_facts())
    )


def rows(lens, columns, conversation, view="checks JOIN recorded_checks USING (conversation, depth, tool)"):
    return lens.sql(
        f"SELECT {columns} FROM {view} WHERE conversation = '{conversation}' ORDER BY depth"
    ).rows()


@pytest.mark.parametrize(("root", "policy_id"), [("old", sha(POLICY)), ("new", "default@1")])
def test_both_layouts_in_one_file(loaded, root, policy_id):
    lens, _ = loaded
    assert rows(lens, "tool, denial_kind, gaps, call_id, stuck, label, lowered, retry_of", root) == [
        (READ, None, [], "c1", False, "trusted, public", False, None),
        (FETCH, "narrowing", [], "c2", False, "trusted, public", False, None),
        (FETCH, None, [], "c3", False, "trusted, public", True, 2),
        (PUSH, "blocked", ["trust_floor"], "c4", True, "suspicious, public", False, None),
    ]
    found = rows(lens, "policy_id, runtime_policy_id, time, duration_s", root, "checks")
    assert set(found) == {(sha(POLICY), policy_id, None, None)}


def test_a_subagent_has_a_label_of_its_own_until_it_returns(loaded):
    assert rows(loaded[0], "checks.trajectory, denial_kind, trust", "spawning") == [
        ("spawning", "spawn", 1),
        ("spawning", None, 1),
        ("child", "narrowing", 1),
        ("child", None, 1),
        ("spawning", None, 1),
        ("spawning", "blocked", 0),
    ]


def test_a_rank_keeps_its_name_on_a_new_chain(loaded):
    assert rows(loaded[0], "runtime_policy_id, trust, label", "revised")[-2:] == [
        ("default@1", 0, "suspicious, public"),
        ("default@2", 1, "suspicious, public"),
    ]


def test_a_fork_begins_with_its_parents_label(loaded):
    query = (
        "SELECT origin, parent, label FROM trajectories WHERE trajectory IN ('forked', 'child') ORDER BY 1"
    )
    assert loaded[0].sql(query).rows() == [
        ("fork", "new", "suspicious, public"),
        ("subagent", "spawning", "suspicious, public"),
    ]


def test_an_offer_that_the_runtime_took_itself_is_one_allowed_check(loaded):
    lens, _ = loaded
    assert rows(lens, "outcome", "automatic", "checks") == [("allowed",)]
    assert lens.sql("FROM remedies WHERE conversation = 'automatic'").is_empty()


def test_unknown_facts_are_counted_and_named(loaded):
    lens, files = loaded
    assert "Teleported (2)" in files["note"].item()
    assert rows(lens, "outcome", "later", "checks") == [("allowed",)]


def test_questions_are_answered_without_times(loaded):
    lens, _ = loaded
    assert lens.remedies()["executed"].item() == 5
    assert lens.denials()["stuck_conversations"].item() == 5
    assert lens.timeline("new")["event"].to_list() == ["check", "check", "remedy", "check", "check"]
    latency = lens.latency()
    assert latency["p95_s"].item() is None
    assert any("event log" in note for note in latency.notes)
    episodes = lens.sql("SELECT tool, resolved FROM episodes WHERE conversation = 'new' ORDER BY tool")
    assert episodes.rows() == [(PUSH, False), (FETCH, True)]


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        (None, "is missing"),
        (b"\0appa-storage-v1\0secret", "is encrypted"),
        (b'[{"DispatchClosed": {"secr', "is corrupt"),
    ],
)
def test_a_bad_row_costs_the_rest_of_its_root_only(lens, tmp_path, row, fault):
    damaged = browsing("damaged")
    damaged.rows[6] = row  # the result that lowered the label
    files = lens.ingest(database(tmp_path / "appa.db", damaged, browsing("whole")))
    assert files["rejected"].item() == 1
    assert any(f"row 6 of damaged {fault}; rows left out: 2" in note for note in files.notes)
    assert "secr" not in " ".join(files.notes)
    assert lens.sql("SELECT count(*) FROM checks GROUP BY conversation ORDER BY conversation").rows() == [
        (3,),
        (4,),
    ]


def test_a_root_that_began_anew_in_another_database_keeps_both_runs(lens, tmp_path):
    database(tmp_path / "data" / "appa.db.archived-1", browsing("resumed", salt="earlier"))
    database(tmp_path / "data" / "appa.db", browsing("resumed"))
    for _ in range(2):
        lens.ingest(tmp_path / "data", content="full" if lens.path.exists() else "none")
        assert rows(lens, "tool, retry_of", "resumed") == [
            *((READ, None), (FETCH, None), (FETCH, 2), (PUSH, None)),
            *((READ, None), (FETCH, None), (FETCH, 6), (PUSH, None)),
        ]


def test_another_sqlite_file_is_refused(lens, tmp_path):
    path = database(tmp_path / "other.db")
    path.write_bytes(path.read_bytes().replace(b"facts", b"texts"))
    with pytest.raises(InputError, match="no table `logs`"):
        lens.ingest(path)


class TestSecrets:
    """Each of these words stands in one place where the log can repeat a call's or a result's text."""

    ARGUMENTS = ("in-a-command", "in-a-recipient", "in-a-channel", "in-a-new-reader")
    NEVER = (
        "in-a-result",
        "in-a-return",
        "in-context",
        "in-a-reason",
        "in-a-review",
        "in-a-title",
        "in-a-bad-row",
    )

    @pytest.fixture
    def data(self, tmp_path):
        root = Root("secrets", start=label(1, "owner@x.example"))
        annotation = answer(context={"git": {"answer": "in-context"}})
        annotation["produced"]["evidence"] = "in-a-reason"
        root.result(root.allow(RUN, {"command": "in-a-command"}, annotation=annotation), body="in-a-result")
        recipient = "in-a-recipient@x.example"
        covers = [{"Includes": {"recipients": {"Union": {"readers": [recipient]}}}}]
        plan = {"steps": [{"Authorize": "boss"}], "required": [{"authority": "boss", "covers": covers}]}
        sources = [{"provider": "slack", "selector": "channel/in-a-channel", "members": [recipient]}]
        lookups = [{"provider": "slack", "member": "slack:in-a-channel", "principal": recipient}]
        arguments = {"to": recipient, "channel": "in-a-channel"}
        offer = root.deny(SEND, arguments, plan=plan, evidence={"sources": sources, "lookups": lookups})
        root.add(root.fact("Ruling", reviewed={"tool": SEND, "arguments": "in-a-review"}))
        root.allow(SEND, arguments, using=root.accept(offer))
        shared = {"trust": 1, "audience": [{"groups": ["@drive:file/in-a-new-reader"]}]}
        root.result(root.allow(READ, {"file": "in-a-new-reader"}), shared)
        root.add(
            root.fact("ChildReturn", value={"body": "in-a-return"}),
            host={"kind": "titled", "title": "in-a-title"},
        )
        root.deny(PUSH)
        root.rows.append(json.dumps([{"OfferAccepted": {"trajectory": ["in-a-bad-row"]}}]).encode())
        return database(tmp_path / "data" / "appa.db", root)

    def found(self, lens, data, monkeypatch, **options):
        """The words that reach the scratch files, the store or a message."""
        texts, load = [], loading.load

        def look_and_load(*arguments):
            for path in (data.parent.parent / "scratch").rglob("*.*"):
                if path.is_file():
                    texts.append(str(pa.ipc.open_stream(path).read_all().to_pylist()))
            return load(*arguments)

        monkeypatch.setattr(loading, "load", look_and_load)
        texts += lens.ingest(data, scratch=data.parent.parent / "scratch", **options).notes
        assert len(texts) > 3
        tables = lens.sql("SELECT table_name FROM duckdb_tables()")["table_name"]
        texts += [str(lens.sql(f"SELECT COLUMNS(*)::VARCHAR FROM {table}").rows()) for table in tables]
        texts.append(lens.path.read_bytes().decode("latin-1"))
        return {word for word in self.ARGUMENTS + self.NEVER if any(word in text for text in texts)}

    @pytest.mark.parametrize("content", ["none", "summary"])
    def test_none_is_stored_by_default(self, lens, data, monkeypatch, content):
        assert self.found(lens, data, monkeypatch, content=content) == set()

    def test_none_is_stored_where_the_policy_is_unknown(self, lens, data, monkeypatch):
        data.write_bytes(data.read_bytes().replace(b"version = 2", b"version = 3"))
        assert self.found(lens, data, monkeypatch) == set()

    def test_full_content_keeps_arguments_only(self, lens, data, monkeypatch):
        assert self.found(lens, data, monkeypatch, content="full") == set(self.ARGUMENTS)
        query = "SELECT text FROM content JOIN recorded_checks USING (record) WHERE depth = 1"
        assert lens.sql(query).item() == '{"command": "in-a-command"}'

    def test_redaction_reaches_arguments(self, lens, data, monkeypatch):
        options = {"content": "full", "redact": "in-a-(recipient|channel)", "redact_fields": "command"}
        assert self.found(lens, data, monkeypatch, **options) == {"in-a-new-reader"}
