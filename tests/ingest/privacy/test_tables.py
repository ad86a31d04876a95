"""Redaction of whole tables, whichever way their records were read."""

from unittest.mock import Mock

import pytest
from exports import read, scenario
from otlp_files import LAYOUTS
from telemetry import attributes

from appalens.ingest.files import sources
from appalens.ingest.formats.otlp import columns
from appalens.ingest.privacy.options import ContentRules
from appalens.ingest.records.rows import Rows

TEXTS = {
    "note": "ask ada@example.org",
    "ada@example.org": "as a key",
    "escaped": '{"to": "ada\\u0040example.org", "token": "t"}',
    "list": ' ["o1"]',
    "cut": 'said {"token": "t", "more',
    "marked": "[redacted][redacted]",
    "http.token": "t",
    "empty": "",
    "tries.count": 123456,
}
RULES = [
    ((r"\w+@[\w.]+",), ()),
    (("^o1$", "Mail"), ()),
    ((".",), ()),
    ((r"\d*",), ()),
    ((), ("token", "appa.tool.name", "body", "appa.report.chunk")),
]


def traffic(texts):
    made = scenario("mail ada@example.org").snapshot("b", "r2", ['"ada@exa', 'mple.org"'])
    made.snapshot("b", "r3", ['"ada@exa', 'mple.org"'], send=[0])
    span = made.spans[0]
    span |= {"name": "ada@example.org", "status": {"code": 2, "message": "no ada@example.org"}}
    for record in (span, span["events"][0], made.logs[0]):
        record["attributes"] = record["attributes"] + attributes(texts)
    return made


def stored(found):
    return sorted(map(str, found.spans + found.logs + found.origins))


@pytest.mark.parametrize("layout", ["lines", "framed protobuf"])
@pytest.mark.parametrize(("patterns", "fields"), RULES)
def test_both_ways_agree(layout, patterns, fields, monkeypatch):
    data = LAYOUTS[layout](traffic(TEXTS).documents())
    with monkeypatch.context() as patch:
        for method in ("span", "log"):
            patch.setattr(Rows, method, lambda *given: pytest.fail("read record by record"))
        by_columns = read(data, patterns=patterns, fields=fields)
    monkeypatch.setattr(columns, "table", Mock(side_effect=columns.NotPlain))
    assert stored(by_columns) == stored(read(data, patterns=patterns, fields=fields))


def test_no_part_of_a_secret_is_left():
    found = read(LAYOUTS["lines"](traffic(TEXTS).documents()), patterns=RULES[0][0])
    assert len(found.spans) == 6 and "ada" not in str(stored(found))


def test_a_value_is_hidden_by_the_name_beside_it():
    data = LAYOUTS["lines"](traffic({"name": "token", "value": "s3cret"}).documents())
    assert "s3cret" not in str(stored(read(data, fields=("token",))))


@pytest.mark.parametrize("depth", [400, 5000])
def test_json_that_is_nested_too_deeply_to_redact_leaves_no_secret(depth):
    data = LAYOUTS["lines"](traffic({"deep": "[" * depth + '{"token": "s3cret"}' + "]" * depth}).documents())
    found = read(data, fields=("token",))
    assert len(found.spans) == 6 and "s3cret" not in str(stored(found))


def test_only_a_file_without_snapshots_is_shared_out(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "PART_BYTES", 1000)
    rules, parts = ContentRules(patterns=("x",)), []
    for document in scenario().documents():
        (tmp_path / "file").write_bytes(LAYOUTS["lines"]([document] * 3))
        (source,) = sources.find([str(tmp_path / "file")], rules)
        parts.append(len(sources.parts_of(source, rules)))
    assert parts == [3, 1]
