"""Archives, container logs and unknown fields, and files that hold APPA's records but give none."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import pytest
from exports import debug_text, read, scenario
from otlp_files import LAYOUTS, framed, lines, protobuf
from telemetry import Traffic, request

from appalens.ingest.files import limits
from appalens.ingest.formats.otlp import messages
from appalens.ingest.formats.readers import OverLimit, Unread

TIME = "2026-09-21T14:13:21.123456789Z"


def check(number):
    return Traffic(first_id=10 * number).check("a", "Read").traces()


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(files, mode="w"):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=mode) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def test_archives_are_read_and_never_unpacked(lens, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    inner = tarred({"b": lines([check(2)])}, "w:gz")
    (folder / "1").write_bytes(zipped({"../out": lines([check(1)]), "README": "hello", "t": inner}))
    (folder / "2").write_bytes(lzma.compress(lines([check(3)])))
    (folder / "3").write_bytes(bz2.compress(lines([check(4)])))
    files = lens.ingest(folder, strict=True)
    found = {file.removeprefix(f"{folder}/"): new for file, new in files.select("file", "new").rows()}
    assert found == {"1/out": 1, "1/README": 0, "1/t/b": 1, "2": 1, "3": 1}
    assert not (tmp_path / "out").exists()
    assert lens.ingest(folder).select("status", "repeated").rows() == [("unchanged", 1)] * 4


def test_an_archive_gives_the_records_that_its_folder_gives(lens, tmp_path):
    text = {"kind": "text", "observedAt": "2026-09-21T14:13:20Z", "text": "oops"}
    log = {"hrTime": [1790000000, 0], "eventName": "acp.turn.failed"}
    telemetry = {
        "runtime.log.errors.jsonl": lines([text, log]),
        "other/output/0123456789ab/traces.json": lines([check(1)]),
        "other/tool-results/traces.json": lines([check(2)]),
        "other/workspace.old/runs/42/artifacts/traces.json": lines([check(3)]),
    }
    left_out = [
        "projects/session/tool-results/fetched.txt",
        "flow/output/0123456789ab/written.json",
        "flow/output/FINAL/output/FINAL/written.json",
        "flow/workspace/runs/mine/artifacts/written.json",
        "flow/workspace/runs/mine/artifacts/workspace/runs/42/metrics.jsonl",
        "flow/workspace/runs/mine/RUN_SUMMARY.md",
        ".venv/demo/traces.json",
    ]
    neighbours = {"projects/session.jsonl": b"", "flow/workspace/runs/mine/iterations/001/notes.md": b"hello"}
    files = {name: lines([check(n)]) for n, name in enumerate(left_out, 10)} | telemetry | neighbours
    files["flow/output/FINAL/binary"] = protobuf(check(4))
    for name, content in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(content)
    (tmp_path / "in.tar").write_bytes(tarred(files))
    for given, new in (("in.tar", 4), ("in", 0)):
        loaded = lens.ingest(tmp_path / given).filter(status="loaded")
        assert {file.removeprefix(f"{tmp_path / given}/") for file in loaded["file"]} == set(telemetry)
        assert loaded["new"].sum() == new


def test_an_archive_with_an_unread_member_fails_strict_however_often_it_was_loaded(cli, tmp_path):
    (tmp_path / "z").write_bytes(zipped({"good": lines([check(1)]), "bad": "saw appa.policy.check"}))
    assert [cli("ingest", tmp_path / "z", *options).exit_code for options in ([], ["--strict"])] == [0, 2]


def test_a_large_protobuf_message_gives_the_same_rows_in_pieces(monkeypatch):
    ticks = request("Logs", [{"timeUnixNano": "7", "body": {"stringValue": "tick" * 20}}] * 30)
    data = framed(map(protobuf, [*scenario().documents(), ticks]))
    whole = read(data)
    monkeypatch.setitem(messages.BATCH_BYTES, messages.PROTOBUF, 500)
    cut = read(data)
    assert (cut.spans, cut.rejects, len({log["identity"] for log in cut.logs[-30:]})) == (whole.spans, [], 30)
    assert [log["identity"] for log in cut.logs] == [log["identity"] for log in whole.logs]


def test_a_small_file_cannot_expand_to_endless_lines(monkeypatch):
    monkeypatch.setattr(limits, "TEXT_LINES", 1_000)
    with pytest.raises(OverLimit, match="lines"):
        read(lzma.compress((debug_text(scenario()) + "\n" * 100_000).encode()))


def test_a_tar_cut_between_two_members_is_not_taken_for_whole(cli, tmp_path):
    data = tarred({"first": lines([check(1)]), "second": lines([check(2)])})
    (tmp_path / "t").write_bytes(data[: data.index(b"second")])
    done = cli("ingest", tmp_path / "t")
    assert (done.exit_code, "cut short" in done.stderr) == (2, True)


def test_an_archives_members_share_its_limit(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANDED_BYTES", 3 * limits.MIB)
    (tmp_path / "z").write_bytes(zipped(dict.fromkeys("abcd", b"x" * limits.MIB)))
    assert "expands past" in cli("ingest", tmp_path / "z").stderr


def pieces(text):
    for line in text.splitlines(keepends=True):
        yield from (line[at : at + 50] for at in range(0, len(line), 50))


CONTAINERS = {
    "docker": lambda text: "".join(json.dumps({"log": p, "stream": "stdout"}) + "\n" for p in pieces(text)),
    "kubernetes": lambda text: "".join(
        f"{TIME} stdout F {p}" if p.endswith("\n") else f"{TIME} stdout P {p}\n" for p in pieces(text)
    ),
    "compose": lambda text: "".join(f"otel-1  | {line}\nweb-1   | GET /\n" for line in text.splitlines()),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("text", [debug_text(scenario()), lines(scenario().documents()).decode()], ids=len)
def test_any_text_format_in_a_containers_log(container, text):
    started = f'{TIME}\tinfo\tStarting otelcol-contrib...\t{{"Version": "1"}}\n'
    found = read(CONTAINERS[container](started + text))
    assert (len(found.spans), len(found.logs), found.rejects) == (6, 9, [])


def test_a_reject_has_its_line_in_the_containers_log():
    text = lines([check(1)]).decode() + lines([check(2)]).decode()[:90] + "\n"
    assert [line for line, _ in read(CONTAINERS["compose"](text)).rejects] == [3]


def test_unknown_fields_of_a_request_are_ignored():
    unknown = b"\x10\x01"
    bodies = [unknown + protobuf(check(1)), protobuf(check(2)) + unknown]
    for data in (framed(bodies), b"".join(bodies), lines([{"result": {"a": 1}} | check(n) for n in (1, 2)])):
        found = read(data)
        assert (len(found.spans), found.rejects) == (2, [])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('time,name,more\n1,appa.policy.check,"{""a"": 1}"\n', "seems to be CSV"),
        ('{"_source": {"name": "appa.policy.check"}}\n', "no shape"),
        ("filler\n" * 300_000 + "saw appa.policy.decision\n", "seems to be text"),
    ],
    ids=["csv", "json", "late"],
)
def test_a_file_that_names_appas_records_is_never_skipped_in_silence(cli, tmp_path, content, said):
    with pytest.raises(Unread, match=said):
        read(content)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/good").write_bytes(lines([check(1)]))
    (tmp_path / "in/other").write_text(content)
    done = [cli("ingest", tmp_path / "in", *options) for options in (["--strict"], [])]
    assert [(d.exit_code, "other: it holds APPA's records" in d.stderr) for d in done] == [
        (2, True),
        (0, True),
    ]


def test_a_log_whose_body_is_one_of_appas_records_is_reported():
    log = {"timeUnixNano": "7", "body": {"stringValue": '{"appa.event.name": "appa.policy.decision"}'}}
    assert "names APPA's records" in read(request("Logs", [log])).rejects[0][1]


def test_limits_on_values_and_records(monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_VALUES", 500)
    found = read(lines([check(1), request("Spans", [{}] * 500)]))
    assert (len(found.spans), found.rejects) == (1, [(2, limits.TOO_LARGE)])
    monkeypatch.setattr(limits, "MESSAGE_RECORDS", 5)
    assert read(framed([protobuf(request("Spans", [{}] * 99))])).rejects == [(None, limits.TOO_MANY_RECORDS)]
    with pytest.raises(OverLimit):
        read({"resourceSpans": request("Spans", [{}] * 4)["resourceSpans"] * 2})


@pytest.mark.parametrize("layout", ["lines", "framed protobuf"])
def test_a_record_with_too_much_text_costs_one_record(layout, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_TEXT", 5000)
    found = read(LAYOUTS[layout]([Traffic().check("a", "x" * 6000).check("a", "Read").traces()]))
    assert [span["tool"] for span in found.spans] == ["Read"]
    assert ["more text than the limit" in reason for _, reason in found.rejects] == [True]


@pytest.mark.parametrize("layout", ["lines", "framed protobuf"])
@pytest.mark.parametrize(
    "signal, conversation, tool",
    [("spans", "a", "x" * 501), ("logs", "a", "x" * 501), ("spans", "x" * 501, "Write")],
    ids=["span's tool", "log's tool", "conversation"],
)
def test_overlong_names_cost_their_own_records(layout, signal, conversation, tool, monkeypatch):
    monkeypatch.setattr(limits, "NAME_LENGTH", 500)
    traffic = Traffic().check("a", "é" * 500)
    for _ in range(33):
        traffic.check(conversation, tool)
    traffic.check("a", "Read")
    found = read(LAYOUTS[layout]([traffic.traces() if signal == "spans" else traffic.documents()[1]]))
    assert [record["tool"] for record in getattr(found, signal)] == ["é" * 500, "Read"]
    assert ["longer than the limit of 500" in reason for _, reason in found.rejects] == [True] * 33


LONG = "x" * 20_000
TIMES = range(1_790_000_000, 1_790_000_500)


@pytest.mark.parametrize(
    "document",
    [
        request("Logs", [{"timeUnixNano": time} for time in TIMES], {"key": LONG}),
        request(
            "Metrics", [{"name": LONG, "gauge": {"dataPoints": [{"timeUnixNano": time} for time in TIMES]}}]
        ),
        {"streams": [{"stream": {"key": LONG}, "values": [[str(time * 10**9), "line"] for time in TIMES]}]},
    ],
    ids=["resource", "name", "label"],
)
def test_a_long_text_that_many_records_share_is_refused(document, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANDED_BYTES", limits.MIB)
    (tmp_path / "in").write_bytes(gzip.compress(LAYOUTS["lines"]([document])))
    done = cli("ingest", tmp_path / "in")
    assert (done.exit_code, "limit on text" in done.stderr) == (2, True)


@pytest.mark.parametrize("level", ["none", "full"])
def test_long_content_does_not_cost_its_record(level, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_TEXT", 5000)
    traffic = Traffic()
    traffic.span("acp.session.turn", 1, values={"acp.prompt.text": LONG})
    found = read(traffic.traces(), level)
    assert (len(found.spans), found.content, "left out" in found.warnings) == (1, [], level == "full")


def test_limits_on_reports_and_on_wide_text(monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_TEXT", 5000)
    monkeypatch.setattr(limits, "WIDE_MESSAGE_BYTES", 10_000)
    reports = [
        {"schema": "openappa.yell.v1", "report_id": "r", "message": text}
        for text in ("😀", LONG, "😀" + LONG)
    ]
    found = read("\n".join(json.dumps(report, ensure_ascii=False) for report in reports))
    assert len(found.documents) == 1
    assert "more text" in found.rejects[0][1] and "emoji" in found.rejects[1][1]
