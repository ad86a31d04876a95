"""Whose a record or a file is."""

import json

import pytest
from exports import read
from otlp_files import LAYOUTS, lines
from telemetry import Traffic, attributes

from appalens.ingest.producers import PRODUCERS
from appalens.ingest.records.model import Origin
from appalens.ingest.records.producer import Marks, owners
from appalens.ingest.records.rows import Rows


@pytest.mark.parametrize(
    ("name", "keys", "service", "expected"),
    [
        ("appa.policy.check", ["awp.run.id"], "acp-gateway", ["appa"]),
        ("", ["appa.event.name"], "awp", ["appa"]),
        ("acp.session.turn", [], "awp", ["acp"]),
        ("step", ["acp_prompt_text", "awp.run.id"], "host", ["acp", "awp"]),
        ("step", [], "awp-engine", ["awp"]),
        ("GET /", [], "acp-gateway", []),
    ],
)
def test_whose_record(name, keys, service, expected):
    marks = Marks(name, keys, Origin(resource={"service.name": service}))
    assert [producer.name for producer in owners(PRODUCERS, marks)] == expected


@pytest.mark.parametrize("layout", ["lines", "framed protobuf"])
@pytest.mark.parametrize("service", ["acp-gateway", "awp-gateway"])
def test_a_services_name_does_not_take_appa_off_the_fast_path(layout, service, monkeypatch):
    for method in ("span", "log"):
        monkeypatch.setattr(Rows, method, lambda *given: pytest.fail("read record by record"))
    traffic = Traffic(resource={"service.name": service}).check("a", "Read")
    found = read(LAYOUTS[layout](traffic.documents()))
    assert (len(found.spans), len(found.logs)) == (1, 1)


@pytest.mark.parametrize("layout", ["lines", "framed protobuf"])
@pytest.mark.parametrize(
    ("name", "key", "service"),
    [("acp.x", "exception.message", "host"), ("x", "acp.prompt.text", "host"), ("x", "task", "awp")],
)
def test_content_beside_appas_spans_is_set_apart(layout, name, key, service):
    traffic = Traffic(resource={"service.name": service}).check("a", "Read").check("a", "Edit")
    traffic.spans[1] |= {"name": name, "attributes": attributes({key: "secret"}), "events": []}
    found = read(LAYOUTS[layout]([traffic.traces()]))
    assert (len(found.spans), "secret" in str(found.spans)) == (2, False)


def test_otlp_in_a_folder_that_is_only_named_like_awps(lens, tmp_path):
    folder = tmp_path / "workspace/runs/42/artifacts"
    folder.mkdir(parents=True)
    (folder / "traces.json").write_bytes(lines([Traffic().check("a", "Read").traces()]))
    assert lens.ingest(tmp_path / "workspace").select("format", "spans").rows() == [("otlp-json", 1)]


def test_json_with_tars_mark_in_its_place_is_no_archive():
    text = json.dumps(Traffic(resource={"note": "@"}).check("a", "Read").traces())
    text = text.replace("@", "m" * (257 - text.index("@")) + "ustard")
    assert (text[257:262], len(read(text).spans)) == ("ustar", 1)
