"""An export gives another store the same figures, and neither it nor a store confirms a guess at a secret."""

import hashlib
import json
import re
import shutil
from importlib.resources import files
from pathlib import Path

import duckdb
import polars as pl
import pytest
from log_rows import ACCEPT, POLICY, READ, RUN, SEND, Root, answer, database, label

import appalens
from appalens.datasets.acp_writer import Run
from appalens.datasets.simulator import simulate
from appalens.errors import InputError
from appalens.ingest.records import keyed
from appalens.ingest.records.check_values import stand_in


def values_in(lens):
    tables = lens.sql("SELECT table_name FROM duckdb_tables() WHERE table_name <> 'raw_sources'")
    rows = (lens.sql(f"SELECT COLUMNS(*)::VARCHAR FROM {name}").rows() for name in tables["table_name"])
    return {word for part in rows for word in re.findall(r"[\w-]+", str(part))}


def values_under(folder):
    return {
        word
        for file in folder.rglob("*.parquet")
        for word in re.findall(r"[\w-]+", str(pl.read_parquet(file).rows()))
    }


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Ann has a runtime's records and telemetry, and Bob those of ACP and AWP. Their secrets differ."""
    folder = tmp_path_factory.mktemp("exports")
    simulate(json=folder / "ann" / "otlp", data=folder / "ann" / "data", checks=200, seed=2)
    for name in ("acp", "awp"):
        shutil.copytree(files("appalens.datasets") / name, folder / "bob" / name)
    together = appalens.open(folder / "together.duckdb")
    for name in ("ann", "bob"):
        together.ingest(folder / name, machine=name)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv(keyed.VARIABLE, f"{name}'s secret")
            own = appalens.open(folder / f"{name}.duckdb")
            own.ingest(folder / name, machine=name, content="full")
            own.export(folder / "shared" / name)
    return folder, together


def figures(lens):
    answers = [
        lens.denials(by="machine,policy,tool"),
        lens.remedies(),
        lens.annotators(),
        lens.latency(by="machine"),
    ]
    answers += [lens.sessions(by="machine"), lens.sessions(), lens.runs(by="machine"), lens.runs(by="tool")]
    answers += [lens.status().filter(section="records"), lens.sql("FROM checks ORDER BY ALL")]
    return [each.with_columns(pl.selectors.float().round(9)).rows() for each in answers]


def test_exports_give_the_figures_of_the_folders_and_count_once_beside_them(exported, lens, tmp_path):
    folder, together = exported
    lens.ingest(
        folder / "shared" / "ann", shutil.make_archive(tmp_path / "bob", "zip", folder / "shared" / "bob")
    )
    expected = figures(together)
    assert figures(lens) == expected
    assert set(together.runs(by="machine")["machine"]) == {"bob"}
    assert lens.sql("FROM content").is_empty()
    assert lens.ingest(folder / "bob", machine="bob")["new"].sum() == 0
    assert figures(lens) == expected


def with_a_word(folder, word):
    """An ACP prompt, an AWP manifest and the task in an audit trail all hold the word."""
    folder.mkdir(exist_ok=True)
    run = Run("s", 1_790_000_000_000).open()
    run.turn(f"the PIN is {word}")
    (folder / "acp.jsonl").write_text("".join(json.dumps(log) + "\n" for log in run.logs))
    manifest = {"run_id": "r", "started": "2026-09-21T12:00:00", "models": {}, "task": word}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    entry = {"seq": 1, "timestamp": "2026-09-21T12:00:00", "event_type": "workflow.start", "agent_id": None}
    entry |= {"details": {"run_id": "d", "task": word}, "prev_hash": "0" * 64}
    entry["hash"] = hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()
    (folder / "audit.jsonl").write_text(json.dumps(entry) + "\n")
    return folder


def test_another_secret_adds_no_record_and_loses_no_content(lens, tmp_path, monkeypatch):
    folder = with_a_word(tmp_path / "in", "481516")
    counts = """SELECT (SELECT count(*) FROM logs), (SELECT count(*) FROM awp_records),
                       (SELECT count(*) FROM awp_audit WHERE NOT rewritten)"""
    lens.ingest(folder)
    once = lens.sql(counts).rows()
    for secret, content in [("second", "full"), ("third", "none")]:
        monkeypatch.setenv(keyed.VARIABLE, secret)
        assert lens.ingest(folder, content=content)["new"].sum() == 0
        assert lens.sql(counts).rows() == once
        prompts = lens.sql(
            "SELECT text FROM content JOIN logs USING (record) WHERE name = 'acp.turn.started'"
        )
        assert prompts["text"].to_list() == ["the PIN is 481516"]
    monkeypatch.setenv(keyed.VARIABLE, "fourth")
    lens.ingest(folder, content="full", redact=["481516"])
    assert lens.sql(counts).rows() == once
    assert b"481516" not in lens.path.read_bytes()


@pytest.mark.parametrize("forgotten_by", ["format 2", "another secret"])
def test_a_forgotten_record_of_no_conversation_stays_out(forgotten_by, lens, tmp_path, monkeypatch):
    def log_file(name, time_ns):
        record = {"timeUnixNano": str(time_ns), "body": {"stringValue": "hello"}}
        (tmp_path / name).write_text(
            json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]})
        )
        return tmp_path / name

    old, new = log_file("old.json", 10**18), log_file("new.json", 2 * 10**18)
    lens.ingest(new)
    if forgotten_by == "format 2":
        text = json.dumps([10**18, None, None, None, "hello", {}, {}], separators=(",", ":"))
        plain = hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
        with duckdb.connect(lens.path) as store:
            store.execute(
                "INSERT INTO raw_forgotten (mark) SELECT md5_number_lower(?)", [f"record:::{plain}:1"]
            )
    else:
        lens.ingest(old)
        lens.forget(before="2010-01-01", yes=True)
        monkeypatch.setenv(keyed.VARIABLE, "another")
    lens.ingest(old, new)
    assert lens.sql("SELECT year(time) FROM logs").rows() == [(2033,)]


@pytest.mark.parametrize(
    ("fault", "message"),
    [("cut", "damaged or cut short"), ("views", "_records"), ("redact", "cannot be redacted")],
)
def test_unusable_exports(exported, lens, tmp_path, fault, message):
    copy = Path(shutil.copytree(exported[0] / "shared" / "ann", tmp_path / "copy"))
    if fault == "cut":
        file = next(copy.rglob("*-proposals.parquet"))
        file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match=message):
        lens.ingest(
            copy / "checks" if fault == "views" else copy, strict=True, redact=["x"] * (fault == "redact")
        )


def with_a_pin(path, pin):
    """The PIN is in an argument, in the digest of its call, in a reader's name and in a result."""
    root = Root("bank")
    dispatch = root.allow(RUN, {"pin": pin}, annotation=answer())
    root.result(dispatch, body=pin)
    root.deny(SEND, {"to": f"{pin}@x.example"})
    root.result(root.allow(READ), label(1, f"{pin}@x.example"), body=pin)
    digest = hashlib.sha256(f"{RUN}\0{json.dumps({'pin': pin})}".encode()).hexdigest()
    root.rows = [row.replace(dispatch["digest"].encode(), digest.encode()) for row in root.rows]
    path.unlink(missing_ok=True)
    return database(path, root)


def test_the_right_guess_looks_like_a_wrong_one(tmp_path, monkeypatch):
    """Someone who knows all the rest of the log loads it with a guess, and compares the two stores."""

    def stored(name, secret, pin):
        monkeypatch.setenv(keyed.VARIABLE, secret)
        lens = appalens.open(tmp_path / f"{name}.duckdb")
        lens.ingest(with_a_pin(tmp_path / "ann" / "appa.db", pin), with_a_word(tmp_path / "agents", pin))
        lens.export(tmp_path / name)
        return values_in(lens) | values_under(tmp_path / name)

    real = stored("real", "the owner's", "481516")
    right, wrong = stored("right", "another", "481516"), stored("wrong", "another", "000000")
    assert right != wrong
    assert real & right == real & wrong


def test_a_reader_from_an_export_is_known_by_the_policy_or_left_in_doubt(lens, tmp_path, monkeypatch):
    def policy(*readers):
        private = f'name = "{READ}"\ndelta = {{ audience = {json.dumps(readers)} }}'
        return POLICY.replace(f'name = "{READ}"\ndelta = {{}}', private)

    root = Root("mail", policy=policy("boss@x.example"))
    offer = root.accept(root.deny(READ, plan=ACCEPT))
    root.result(root.allow(READ, using=offer), label(1, "boss@x.example"))
    root.allow(SEND, {"to": "boss@x.example"})
    root.deny(SEND, {"to": "partner@x.example"})
    own = appalens.open(tmp_path / "own.duckdb")
    own.ingest(database(tmp_path / "ann" / "appa.db", root))
    own.export(tmp_path / "export")
    (tmp_path / "wider.toml").write_text(policy("boss@x.example", "partner@x.example"))

    def changes(store):
        rows = store.policy_simulate(tmp_path / "wider.toml").filter(tool=SEND)
        assert rows["contradicted"].sum() == 0
        return dict(rows.select("was", "change").rows())

    assert changes(own) == {"allowed": "unchanged", "blocked": "now_allowed"}
    monkeypatch.setenv(keyed.VARIABLE, "the team's")
    lens.ingest(tmp_path / "export")
    assert changes(lens) == {"allowed": "unchanged", "blocked": "maybe_allowed"}


def test_the_secret_is_made_once_and_kept_private(tmp_path, monkeypatch):
    monkeypatch.delenv(keyed.VARIABLE)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    secret, (file,) = keyed.secret(), (tmp_path / "appalens").iterdir()
    assert (file.read_text().strip(), len(secret), file.stat().st_mode & 0o077) == (secret, 64, 0)


def test_an_upgrade_leaves_no_plain_hash_and_gives_those_of_a_new_load(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stores" / "format-2.tar.xz", tmp_path)
    path = tmp_path / "store.duckdb"
    hashes = "SELECT call FROM raw_proposals UNION SELECT dispatch FROM raw_facts WHERE dispatch IS NOT NULL"
    name = "hidden-" + hashlib.blake2b(b"ann@x.example", digest_size=8).hexdigest()
    with duckdb.connect(path) as old:
        old.execute("UPDATE raw_proposals SET principal = ? WHERE rowid = 0", [name])
        numbers = [number for (number,) in old.sql(hashes).fetchall()]
        of_content = """
            SELECT identity FROM raw_logs UNION SELECT identity FROM raw_content
            UNION SELECT data ->> 'hash' FROM raw_documents
            UNION SELECT identity FROM raw_documents WHERE kind <> 'place'"""
        plain = set(re.findall(r"[0-9a-f]{32,}", str(old.sql(of_content).fetchall())))

    def in_the_file():
        data = path.read_bytes()
        return [number for number in numbers if number.to_bytes(8, "little") in data]

    assert in_the_file()
    upgraded, fresh = appalens.open(path), appalens.open(tmp_path / "fresh.duckdb")
    assert values_in(upgraded).isdisjoint([name, *map(str, numbers)])
    assert len(plain) > 100
    assert values_in(upgraded).isdisjoint(plain)
    assert not in_the_file()
    assert name.encode() not in path.read_bytes()
    assert upgraded.sql("SELECT max(principal) FROM raw_proposals").item() == stand_in("ann@x.example")
    assert upgraded.sql("FROM duckdb_columns() WHERE column_name = 'last_row'").is_empty()

    fresh.ingest(tmp_path / "inputs" / "data", tmp_path / "inputs" / "awp", content="full")
    documents = (
        "SELECT identity, data, field FROM raw_documents LEFT JOIN content ON record = identity ORDER BY ALL"
    )
    assert upgraded.sql(documents).rows() == fresh.sql(documents).rows()
    rows = """
        SELECT history, step, follows, dispatch, call, policy_key, label, evidence, plans
        FROM (FROM raw_proposals UNION ALL BY NAME FROM raw_facts) ORDER BY ALL"""
    assert upgraded.sql(rows).rows() == fresh.sql(rows).rows()
