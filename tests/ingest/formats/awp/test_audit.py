import gzip
import hashlib
import json

import pytest
from awp_files import DATASET, findings, rows, write

from appalens.datasets.awp_writer import chained
from appalens.errors import AppalensError
from appalens.ingest.formats.awp.chain import entry_hash, judge, read_lines

RUN = "0123456789ab"


def trail(algorithm="sha256", confidence=1.0):
    steps = [
        ("workflow.start", "", {"task": "Größe \u2028 🧾", "run_id": RUN}),
        ("agent.start", "a", {"attempt": 0, "odd": [1e-07, 1e16, -0.0, 2**70, float("nan")]}),
        ("agent.complete", "a", {"confidence": confidence}),
        ("agent.start", "b", {}),
        ("workflow.complete", "", {"duration_s": 0.5}),
    ]
    stamps = (f"2026-03-01T00:00:0{second}+00:00" for second in range(9))
    return chained(
        [{"timestamp": next(stamps), "event_type": e, "agent_id": a, "details": d} for e, a, d in steps],
        algorithm,
    )


def text(entries, **options):
    return "".join(json.dumps(entry, **options) + "\n" for entry in entries)


def other_scheme():
    """The documented shape, hashed in a way that cannot be guessed."""
    entries, link = [], ""
    for event in ("workflow.start", "agent.start", "agent.complete", "workflow.complete"):
        digest = hashlib.sha384((link + event).encode()).hexdigest()
        entries.append(
            {
                "event": event,
                "timestamp": "2026-03-01T00:00:00Z",
                "run_id": "r",
                "prev_hash": link,
                "hash": digest,
            }
        )
        link = digest
    return entries


T = trail()
UNCHAINED = {"event": "agent.start", "timestamp": "2026-03-01T00:00:00Z", "run_id": "r"}
EDITED = text(T).replace('"confidence": 1.0', '"confidence": 0.1')
CASES = {  # entries, valid, first_bad_line, reason
    "intact": (text(T), 5, True, None, None),
    "sha384": (text(trail("sha384")), 5, True, None, None),
    "sha512": (text(trail("sha512")), 5, True, None, None),
    "reformatted": (text(T, sort_keys=True, ensure_ascii=False, separators=(",", ":")), 5, True, None, None),
    "from windows": ("\ufeff" + text(T).replace("\n", "\r\n\r\n"), 5, True, None, None),
    "edited": (EDITED, 5, False, 3, "hash"),
    "edited below a blank line": ("\n" + EDITED, 5, False, 4, "hash"),
    "float as int": (text(T).replace('"confidence": 1.0', '"confidence": 1'), 5, False, 3, "hash"),
    "key added": (text([*T[:4], T[4] | {"x": 1}]), 5, False, 5, "hash"),
    "hash removed": (text([*T[:4], {k: v for k, v in T[4].items() if k != "hash"}]), 5, False, 5, "hash"),
    "deleted": (text(T[:2] + T[3:]), 4, False, 3, "link"),
    "swapped": (text([T[0], T[2], T[1], *T[3:]]), 5, False, 2, "link"),
    "cut head": (text(T[1:]), 4, False, 1, "link"),
    "cut tail": (text(T[:3]), 3, True, None, None),
    "torn": (text(T)[:-40], 4, True, None, None),
    "garbled": (text(T[:1]) + "{oops\n" + text(T[1:]), 5, False, 2, "unreadable line"),
    "garbled first line": ("oops\n" + text(T[1:]), 4, False, 1, "unreadable line"),
    "garbled last line": (text(T).replace('"duration_s": ', '"duration_s" '), 4, False, 5, "unreadable line"),
    "key repeated": (
        text(T).replace('"confidence": ', '"confidence": 0, "confidence": '), 4, False, 3, "unreadable line",
    ),
    "restarted": (text(T + T), 10, False, 6, "link (writer restarted)"),
    "restarted, then edited": (text(T) + EDITED, 10, False, 6, "link"),
    "other scheme": (text(other_scheme()), 4, None, None, "unknown scheme"),
    "other scheme, deleted": (text(other_scheme()[::2]), 2, False, 2, "link"),
    "other scheme, cut head": (text(other_scheme()[1:]), 3, False, 1, "link"),
    "unchained": (text([UNCHAINED]), 1, None, None, "no chain"),
    "emptied": ("", 0, True, None, None),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_verdict(case, cli, tmp_path):
    content, *verdict = CASES[case]
    (tmp_path / "trail é.jsonl").write_bytes(content.encode())
    result = cli("audit", "verify", tmp_path / "trail é.jsonl", "--format", "json")
    [row] = json.loads(result.stdout)
    assert [row["entries"], row["valid"], row["first_bad_line"], row["reason"]] == verdict
    assert result.exit_code == (1 if row["valid"] is False else 0)
    assert ("is torn" in result.stderr) == (case == "torn")
    assert not (tmp_path / "store.duckdb").exists()


def test_the_hash_is_of_the_sorted_escaped_text():
    entry = {"b": 1.0, "hash": "x", "9": "é/\x7f", "10": [1e-07, None], "B": {"z": 1, "_": "🧾"}}
    spelled = r'{"10": [1e-07, null], "9": "\u00e9/\u007f", "B": {"_": "\ud83e\uddfe", "z": 1}, "b": 1.0}'
    assert entry_hash(entry) == hashlib.sha256(spelled.encode()).hexdigest()


def test_only_an_expected_head_shows_a_cut_or_a_rewrite(cli, tmp_path):
    def verify(entries, *options):
        return cli("audit", "verify", write(tmp_path / "t.jsonl", *entries), *options)

    assert T[4]["hash"] in verify(T).stdout
    assert "no closing entry" in verify(T[:3]).stderr
    assert "no closing entry" not in verify(T).stderr
    assert verify(T, "--expect-head", T[4]["hash"].upper()).exit_code == 0
    assert verify(T[:3], "--expect-head", T[4]["hash"]).exit_code == 1
    assert verify(trail(confidence=0.2), "--expect-head", T[4]["hash"]).exit_code == 1
    assert "added since" in verify(T, "--expect-head", T[2]["hash"]).stderr
    assert verify(T, "--expect-head", "abc").exit_code == 2


def unlinked(entry):
    """An entry whose hash is right, but covers no earlier entry."""
    rest = {key: value for key, value in entry.items() if key not in ("prev_hash", "hash")}
    return rest | {"hash": hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()}


UNCONFIRMABLE = {
    "every entry edited": [entry | {"agent_id": "forged"} for entry in T],
    "only the head left, and edited": [T[4] | {"seq": 1, "prev_hash": "0" * 64}],
    "links removed": [{key: value for key, value in entry.items() if key != "prev_hash"} for entry in T],
    "hashed but not linked": [unlinked(entry) for entry in T],
    "another scheme": other_scheme(),
}


@pytest.mark.parametrize("case", UNCONFIRMABLE)
def test_a_head_that_is_only_stated_fails(case, cli, tmp_path):
    entries = UNCONFIRMABLE[case]
    path = write(tmp_path / "t.jsonl", *entries)
    result = cli("audit", "verify", path, "--expect-head", entries[-1]["hash"], "--format", "json")
    [row] = json.loads(result.stdout)
    assert (result.exit_code, row["valid"], row["reason"]) == (1, False, "head unconfirmed")


def test_trails_are_found_in_folders_compressed_or_piped(lens, cli, tmp_path):
    assert lens.audit_verify(DATASET)["valid"].to_list() == [True, True]
    (tmp_path / "t.gz").write_bytes(gzip.compress(EDITED.encode()))
    assert lens.audit_verify(tmp_path / "t.gz")["first_bad_line"].to_list() == [3]
    assert cli("audit", "verify", "-", input=EDITED).exit_code == 1


def test_what_is_no_trail_is_refused(lens, tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(text(T).encode())[:-60])
    for path, message in [
        (write(tmp_path / "other.json", {"a": 1}), "not an AWP audit trail"),
        (DATASET / "suppliers", "no audit trail in"),
        (tmp_path / "absent", "no such file"),
        (tmp_path / "cut.gz", "cut short"),
    ]:
        with pytest.raises(AppalensError, match=message):
            lens.audit_verify(path)
    with pytest.raises(AppalensError, match="belongs to one trail"):
        lens.audit_verify(DATASET, expect_head=T[4]["hash"])


def test_an_edit_between_imports_leaves_a_broken_chain(lens, tmp_path):
    path = write(tmp_path / "flow/data/audit" / f"{RUN}.jsonl", *T)
    lens.ingest(path)
    assert findings(lens).is_empty()
    path.write_text(EDITED)
    lens.ingest(path)
    assert rows(lens, "SELECT valid, first_bad_line FROM awp_chains ORDER BY 1") == [(False, 3), (True, None)]
    assert lens.runs()["run_id", "status", "chain_valid"].rows() == [(RUN, "finished", False)]
    assert f"trail of {RUN} is broken" in lens.runs().notes[-1]
    assert rows(lens, "SELECT count(*), max(confidence) FROM awp_audit") == [(5, 1.0)]
    assert findings(lens)["finding", "run_id"].rows() == [("broken_chain", RUN)]


def test_a_rewrite_between_imports_is_a_finding_and_growth_is_not(lens, tmp_path):
    lens.ingest(write(tmp_path / "early.jsonl", *T[:2]), write(tmp_path / "late.jsonl", *T))
    assert findings(lens).is_empty()
    lens.ingest(write(tmp_path / "late.jsonl", *trail(confidence=0.2)))
    assert findings(lens)["finding", "count"].rows() == [("rewritten_chain", 3)]


def test_a_rewrite_that_moves_the_times_is_a_finding(lens, tmp_path):
    lens.ingest(write(tmp_path / "t.jsonl", *T))
    moved = [
        {key: entry[key] for key in ("event_type", "agent_id", "details")}
        | {"timestamp": entry["timestamp"].replace("T00", "T01")}
        for entry in T
    ]
    lens.ingest(write(tmp_path / "t.jsonl", *chained(moved, "sha256")))
    assert findings(lens)["finding"].to_list() == ["rewritten_chain"]


def test_a_write_cut_anywhere_is_torn_and_not_broken():
    whole = text(T[:1]).splitlines()
    for last in (json.dumps(T[1]), json.dumps(T[0])):
        for end in range(1, len(last)):
            verdict = judge(list(read_lines([*whole, last[:end]])))
            assert (verdict.valid, verdict.torn_line) == (True, 2), last[:end]
