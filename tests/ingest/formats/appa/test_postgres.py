"""The event log as Archestra keeps it."""

import json
import os
import re
import subprocess
import uuid
from datetime import datetime
from pathlib import Path

import pytest
from log_rows import ACCEPT, FETCH, POLICY, PUSH, READ, Root, browsing, sha

DOCS = Path(__file__).parents[4] / "docs" / "loading.md"
TABLES = """
CREATE TABLE openappa_events (root text, seq bigint, payload bytea, PRIMARY KEY (root, seq));
CREATE TABLE openappa_policy_files (hash text PRIMARY KEY, bytes bytea);
CREATE TABLE openappa_operations (operation_id text, root text, input jsonb,
    decision jsonb, created_at timestamptz);
"""
REVISIONS = """
CREATE TABLE openappa_policy_revisions (deployment text, revision bigint, hash text,
    published_at timestamptz);
INSERT INTO openappa_policy_revisions VALUES ('default', 1, '{key}', '2026-10-01 00:00Z');
CREATE TABLE openappa_unenforced_sessions (organization_id text, session_id text, parent_id text,
    created_at timestamptz);
CREATE TABLE openappa_unenforced_calls (organization_id text, session_id text, tool_call_id text,
    reason text, child_native_id text, created_at timestamptz);
INSERT INTO openappa_unenforced_sessions VALUES ('o', 's1', NULL, '2026-10-03 00:00Z');
INSERT INTO openappa_unenforced_calls VALUES
    ('o', 's2', 't1', 'made', NULL, '2026-10-03 00:00Z'),
    ('o', 's2', 't2', 'child', 'x', '2026-10-04 00:00Z');
"""
CHECKS = "SELECT denial_kind, gaps, time FROM checks WHERE conversation = 'a, \"b\"' ORDER BY depth"


@pytest.fixture
def psql():
    """Runs SQL in a database of its own, whose connection string is `psql.url`."""
    server = os.environ.get("APPALENS_TEST_POSTGRES")
    if not server:
        pytest.skip("no PostgreSQL server: .ci/run starts one, and names it in APPALENS_TEST_POSTGRES")
    name = f"appalens_{uuid.uuid4().hex}"

    def run(sql, url=f"{server} dbname={name}"):
        subprocess.run(["psql", "-X", "-q", "-v", "ON_ERROR_STOP=1", url], input=sql, text=True, check=True)

    run(f"CREATE DATABASE {name}", server)
    run.url = f"{server} dbname={name}"
    yield run
    run(f"DROP DATABASE {name}", server)


@pytest.mark.parametrize("revision", [1, None])
def test_the_documented_export_from_a_real_server(psql, lens, tmp_path, revision):
    roots = [browsing('a, "b"', revision=revision), browsing("sealed", revision=revision)]
    roots[1].rows[3] = b"\0appa-storage-v1\0\xff"
    events = [
        f"('{root.name}', {seq}, '\\x{row.hex()}')" for root in roots for seq, row in enumerate(root.rows)
    ]
    psql(
        TABLES
        + (REVISIONS.format(key=sha(POLICY)) if revision else "")
        + f"INSERT INTO openappa_policy_files VALUES ('{sha(POLICY)}', '\\x{POLICY.encode().hex()}');"
        + f"INSERT INTO openappa_events VALUES {', '.join(reversed(events))};"
        + """INSERT INTO openappa_operations VALUES
            ('c4', 'a, "b"', '{"arguments": "in-an-input"}',
             '{"decision": "deny_call"}', '2026-10-02 12:00:00.25Z');"""
    )
    (command,) = re.findall(r"^psql .*?^SQL$", DOCS.read_text(), re.MULTILINE | re.DOTALL)
    environment = os.environ | {"DATABASE_URL": psql.url, "PGTZ": "Asia/Kolkata"}
    subprocess.run(command, shell=True, cwd=tmp_path, env=environment, check=True)

    assert "in-an-input" not in (tmp_path / "openappa.csv").read_text()
    assert lens.ingest(tmp_path / "openappa.csv")["rejected"].item() == 1
    assert lens.sql(CHECKS).rows() == [
        (None, [], None),
        ("narrowing", [], None),
        (None, [], None),
        ("blocked", ["trust_floor"], datetime(2026, 10, 2, 12, 0, 0, 250_000)),
    ]
    assert lens.policy_explain()["causes"].to_list() == [[FETCH]]
    unenforced = [
        count for name, count in lens.status().select("name", "count").rows() if "enforcement" in name
    ]
    assert unenforced == ([2, 1] if revision else [])


def test_no_breach_does_not_cover_what_ran_unenforced(lens, tmp_path):
    lines = [
        *("hash,bytes", f"{sha(POLICY)},\\x{POLICY.encode().hex()}"),
        "root,seq,payload",
        *(f"a,{seq},\\x{row.hex()}" for seq, row in enumerate(browsing("a").rows)),
        *("organization_id,session_id,tool_call_id,reason,created_at", "o,s,t,made,2026-10-03 00:00:00+00"),
    ]
    for name in ("monday.csv", "tuesday.csv"):
        (tmp_path / name).write_text("\n".join(lines))
        lens.ingest(tmp_path / name)
    config = tmp_path / "appalens.toml"
    config.write_text(f'[[guard]]\nname = "push"\nafter = ["{FETCH}"]\nnever = ["{PUSH}"]\n')
    flows = lens.policy_flows(guard="push", config=config)
    assert flows.is_empty()
    assert any("1 call ran while" in note and "does not cover" in note for note in flows.notes)
    assert lens.review(config=config).findings["id"][0] == "unchecked_traffic:unenforced"


def test_csv_in_any_order_of_rows_and_columns(lens, tmp_path):
    rows = list(enumerate(browsing("a").rows))
    lines = ["seq,payload,root", *(f"{seq},\\x{row.hex()},a" for seq, row in reversed(rows))]
    (tmp_path / "events.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    files = lens.ingest(tmp_path / "events.csv")
    assert "lacks the text of a policy" in files["note"].item()
    found = lens.sql("SELECT denial_kind, gaps FROM checks WHERE outcome = 'denied' ORDER BY depth")
    assert found.rows() == [("narrowing", []), ("blocked", None)]


def test_a_dump_of_the_tables_is_dated_by_its_receipts(lens, tmp_path):
    root = Root("a", revision=None)
    root.deny(FETCH, plan=ACCEPT)  # its row names no call id
    root.allow(READ, call_id="call:2")
    receipts = [("call:1", "deny_call", "01"), ("call:2", "allow_call", "02"), ("prompt:1", "ack", "00")]
    tables = {
        "openappa_events": [
            {"root": "a", "seq": str(seq), "payload": {"bytea": row.hex()}}
            for seq, row in enumerate(root.rows)
        ],
        "openappa_operations": [
            {"root": "a", "operation_id": name, "decision": {"json": {"decision": decision}}}
            | {"created_at": f"2026-10-15T10:00:{second}.000Z"}
            for name, decision, second in receipts
        ],
        "openappa_policy_files": [{"hash": sha(POLICY), "bytes": {"bytea": POLICY.encode().hex()}}],
    }
    (tmp_path / "dump.json").write_text(json.dumps({"tables": tables}, indent=2))
    lens.ingest(tmp_path / "dump.json")
    assert lens.sql("SELECT second(time), rule FROM recorded_checks ORDER BY depth").rows() == [
        (1, FETCH),
        (2, READ),
    ]
