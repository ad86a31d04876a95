"""The reference samples of a team, and of the small cases in which sources overlap."""

import json
import shutil

import pytest
from reviews import the

import appalens
from appalens.errors import InputError
from appalens.ingest.records import keyed

LAPTOPS = ("laptop-1", "laptop-2", "laptop-3")


@pytest.fixture(scope="module")
def folder(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    shutil.unpack_archive(samples / "team" / "laptops.tar.xz", folder)
    for name in LAPTOPS:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv(keyed.VARIABLE, f"the secret of {name}")
            own = appalens.open(folder / f"{name}.duckdb")
            own.ingest(folder / name)
            own.export(folder / "exports" / name)
    appalens.open(folder / "folders.duckdb").ingest(folder / name for name in LAPTOPS)
    appalens.open(folder / "exports.duckdb").ingest(folder / "exports")
    return folder


@pytest.fixture(scope="module")
def expected(samples):
    return json.loads((samples / "team" / "expected.json").read_text())


@pytest.mark.parametrize("made_from", ["folders", "exports"])
def test_the_three_laptops(folder, expected, samples, made_from):
    lens = appalens.open(folder / f"{made_from}.duckdb")
    assert lens.status().filter(section="policies").height == 2
    totals = lens.denials(by="machine").rows_by_key("machine", named=True, unique=True)
    approvals = lens.sql(
        "SELECT machine, tool, answer, count(*) FROM approvals JOIN resources USING (resource_id) "
        "GROUP BY ALL"
    ).rows()
    for name, truth in expected.items():
        assert [totals[name][key] for key in ("checks", "conversations")] == [
            truth["checks"],
            truth["conversations"],
        ]
        assert {(tool, answer): count for machine, tool, answer, count in approvals if machine == name} == {
            (tool, answer): counts[word]
            for tool, counts in truth["approvals_by_tool"].items()
            for word, answer in (("given", "approved"), ("refused", "refused"))
            if counts[word]
        }

    review = lens.review(config=samples / "team" / "policy" / "appalens.toml")
    differing = the(review, "differing_policy")
    assert (differing["subject"], differing["severity"]) == ("laptop-3", "high")
    assert "host/claude-code/WebFetch" in differing["detail"]
    for guard in expected["laptop-1"]["conversations_that_broke"]:
        finding = the(review, "broken_guard", guard)
        total = sum(truth["conversations_that_broke"][guard] for truth in expected.values())
        assert finding["conversations"] == total or (
            made_from == "exports" and "could not be checked" in finding["detail"]
        )


def test_the_exports_give_the_figures_of_the_folders(folder):
    def figures(lens):
        by = "machine,policy,tool"
        return [
            each.rows()
            for each in (lens.denials(by=by), lens.remedies(by=by), lens.latency(by=by), lens.annotators())
        ]

    assert figures(appalens.open(folder / "exports.duckdb")) == figures(
        appalens.open(folder / "folders.duckdb")
    )


def test_the_breaches_of_each_laptop(folder, expected, samples):
    lens, config = appalens.open(folder / "folders.duckdb"), samples / "team" / "policy" / "appalens.toml"
    for name, truth in expected.items():
        for guard, count in truth["conversations_that_broke"].items():
            rows = lens.policy_flows(
                where=f"machine={name}", guard=guard, show="conversations", config=config
            )
            assert rows.filter(certainty="certain").height == count, (name, guard)


@pytest.fixture
def case(samples, tmp_path, monkeypatch):
    def enter(name):
        monkeypatch.chdir(shutil.copytree(samples / "cases" / "fleet" / name, tmp_path / name))

    return enter


def checks(lens):
    return lens.sql("SELECT count(*) FROM checks").item()


def stuck_rates(lens):
    return lens.compare().filter(metric="stuck_rate").select("before", "after").row(0)


def test_reset_same_id(lens, case):
    case("reset-same-id")
    lens.ingest("data")
    assert lens.status().filter(section="policies").height == 2
    finding = the(lens.review(), "broken_guard")
    assert (finding["severity"], finding["conversations"]) == ("high", 30)


def test_reset_reversed(lens, cli, case):
    case("reset-reversed")
    lens.ingest("data")
    assert stuck_rates(lens) == (1, 0)
    assert cli("compare", "--fail-on", "stuck_rate").exit_code == 0


def test_rollback(lens, cli, case):
    case("rollback")
    lens.ingest("traces.jsonl.gz")
    assert stuck_rates(lens) == pytest.approx((0.052, 0.3))
    assert cli("compare", "--fail-on", "stuck_rate").exit_code == 1


def test_restored_backup(lens, case):
    case("restored-backup")
    for name in ("first", "restored"):
        lens.ingest(name)
    assert checks(lens) == 9
    assert lens.denials(tool="mcp/bank/pay")["allowed"].item() == 1


@pytest.mark.parametrize("loads", [[["machineA", "machineB"]], [["machineA"], ["machineB"]]])
def test_same_root_skipped(lens, case, loads):
    case("same-root-skipped")
    for paths in loads:
        lens.ingest(paths)
    assert checks(lens) == 7


@pytest.mark.parametrize("backup", ["pair", "backup.tar.gz", "backup.zip"])
def test_backup_with_wal(lens, case, backup):
    case("backup-with-wal")
    with pytest.raises(InputError, match=r"appa\.db-wal"):
        lens.ingest("young")
    lens.ingest(backup)
    assert checks(lens) == 8


def test_the_log_of_an_old_release(lens, samples):
    with pytest.raises(InputError, match=r"OpenAPPA 0\.2\.0"):
        lens.ingest(samples / "appa-engine" / "old-log")


def test_each_breach_on_one_laptop_is_certain(folder, expected, samples, monkeypatch):
    monkeypatch.setenv(keyed.VARIABLE, "the secret of laptop-1")
    lens, config = appalens.open(folder / "laptop-1.duckdb"), samples / "team" / "policy" / "appalens.toml"
    for guard, conversations in expected["laptop-1"]["conversations_that_broke"].items():
        rows = lens.policy_flows(guard=guard, config=config, show="conversations")
        assert rows["certainty"].to_list() == ["certain"] * conversations
    on_fetches = lens.policy_explain(tool="host/claude-code/WebFetch")["summary"][0]
    assert "a read of “.env.example”" in on_fetches
