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


def test_an_export_has_no_plain_hash_of_a_record_with_content(exported):
    folder, together = exported
    query = "SELECT identity FROM raw_logs WHERE event IS NULL UNION SELECT identity FROM raw_documents"
    plain = set(re.findall(r"([0-9a-f]{32}):\d", str(together.sql(query).rows())))
    assert len(plain) > 100
    assert plain.isdisjoint(values_under(folder / "shared"))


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
        lens.ingest(with_a_pin(tmp_path / "ann" / "appa.db", pin))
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

    def in_the_file():
        data = path.read_bytes()
        return [number for number in numbers if number.to_bytes(8, "little") in data]

    assert in_the_file()
    upgraded, fresh = appalens.open(path), appalens.open(tmp_path / "fresh.duckdb")
    assert values_in(upgraded).isdisjoint([name, *map(str, numbers)])
    assert not in_the_file()
    assert name.encode() not in path.read_bytes()
    assert upgraded.sql("SELECT max(principal) FROM raw_proposals").item() == stand_in("ann@x.example")
    assert upgraded.sql("FROM duckdb_columns() WHERE column_name = 'last_row'").is_empty()

    fresh.ingest(tmp_path / "inputs" / "data")
    rows = """
        SELECT history, step, follows, dispatch, call, policy_key, label, evidence, plans
        FROM (FROM raw_proposals UNION ALL BY NAME FROM raw_facts) ORDER BY ALL"""
    assert upgraded.sql(rows).rows() == fresh.sql(rows).rows()
