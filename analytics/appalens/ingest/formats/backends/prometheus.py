"""Prometheus query results, and the text that a /metrics endpoint serves, OpenMetrics included."""

from __future__ import annotations

import re
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from appalens.ingest.formats.backends.series import NOT_A_COUNTER, Labels, PrometheusSeries, is_known
from appalens.ingest.formats.backends.values import epoch_ns
from appalens.ingest.formats.readers import DocumentReader, NotTelemetry, TextReader
from appalens.ingest.records.model import Fidelity

# prometheus_client's parsers are not used. They give up on a whole page at its first bad line, and need to be
# told whether it is OpenMetrics: the older one takes seconds for milliseconds and an exemplar for a time.
_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_NAME = r"[A-Za-z_:][\w:.]*+"
_TYPE = re.compile(
    rf"#\s++TYPE\s++({_NAME}|{_QUOTED})\s++(counter|gauge|histogram|gaugehistogram|summary|info|stateset|untyped|unknown)"
)
_SAMPLE = re.compile(
    rf"""(?P<name>{_NAME})? (?: \s*+ \{{ (?P<labels> (?:{_QUOTED}|[^"}}])*+ ) \}} \s*+ | \s++ )
    (?P<value> [-+]?+ (?: [\d.]++ (?:e[-+]?\d++)? | inf(?:inity)? | nan ) )
    (?: \s++ (?P<time> [\d.]++ (?:e\+?\d++)? ) )? (?: \s++ \# .* )?""",
    re.VERBOSE | re.IGNORECASE,
)
_LABEL = re.compile(rf"\s*+(?:({_NAME}|{_QUOTED})\s*+=\s*+)?({_QUOTED})\s*+(?:,\s*+|\Z)")


class PrometheusQueryResult(DocumentReader):
    format = "prometheus-json"
    fidelity = Fidelity.TEXT

    @staticmethod
    def recognises(document: Any, path: Path) -> bool:
        match document:
            case {"data": {"resultType": "matrix" | "vector" | "scalar" | "string"}}:
                return True
            case {"status": "error", "errorType": _, "error": _}:
                return True
        return False

    def read(self, document: Any) -> None:
        if document.get("status") == "error":
            said = " ".join(str(document.get("error")).split())[:200]
            raise NotTelemetry(
                f"the query failed, so this holds only the server's error ({said!r}); run it again"
            )
        results = document["data"]["result"] or []
        names = {_name(result) for result in results}
        if names == {""}:
            raise NotTelemetry(NOT_A_COUNTER)
        if document.get("warnings"):
            self.out.warn("the server sent warnings with this result, so it may be incomplete")
        series = PrometheusSeries(self.out)
        # A result names no types, but a distribution shows in its series' names.
        for family in {name.removesuffix("_count") for name in names if name.endswith("_count")}:
            if f"{family}_sum" in names:
                series.types[family] = "summary"
        series.types |= {
            name.removesuffix("_bucket"): "histogram" for name in names if name.endswith("_bucket")
        }
        for result in results:
            with self.out.record(result):
                self._read_series(result, series)
        series.finish()

    def _read_series(self, result: dict[str, Any], series: PrometheusSeries) -> None:
        if not (name := _name(result)):
            raise ValueError("the series has no name, so it is the result of a function and not a counter")
        for sample in _samples(result, "value"):
            with self.out.record(sample):
                series.add(name, result["metric"], epoch_ns(sample[0]), float(sample[1]))
        for sample in _samples(result, "histogram"):
            with self.out.record(sample):
                series.add_native(name, result["metric"], epoch_ns(sample[0]), sample[1])


def _name(result: Any) -> str:
    match result:
        case {"metric": {"__name__": str(name)}}:
            return name
    return ""


def _samples(result: dict[str, Any], key: str) -> Any:
    return [result[key]] if key in result else result.get(f"{key}s") or ()


class PrometheusText(TextReader):
    format = "prometheus-text"
    fidelity = Fidelity.TEXT

    @staticmethod
    def recognises(head: str, path: Path) -> bool:
        for line in islice(filter(None, map(str.strip, head.splitlines())), 50):
            if _TYPE.fullmatch(line):
                return True
            if not line.startswith("#"):  # what grep leaves of a scrape has no comments
                sample = _SAMPLE.fullmatch(line)
                return bool(sample and ("=" in (sample["labels"] or "") or is_known(sample["name"] or "")))
        return False

    def read(self, text: TextIO) -> None:
        series = PrometheusSeries(self.out)
        for number, raw in enumerate(text, 1):
            self.out.line, line = number, raw.strip()
            if declared := _TYPE.fullmatch(line):
                family, kind = declared.groups()
                series.types[_unquoted(family)] = kind
            elif line and not line.startswith("#"):
                with self.out.record(line):
                    _read_sample(line, series)
        series.finish()
        if series.has_unplaced:
            self.out.warn(
                "it has no target_info or job, so it counts as another process than a page that has; "
                "do not load both a whole page and a part of it"
            )


def _read_sample(line: str, series: PrometheusSeries) -> None:
    sample = _SAMPLE.fullmatch(line)
    labels = _labels((sample["labels"] or "").strip()) if sample else {}
    if not sample or not (name := sample["name"] or labels.get("__name__")):
        raise ValueError("the line is not a sample: a name, labels and a value")
    if name == "target_info":
        series.add_target(labels)
    else:
        series.add(name, labels, epoch_ns(sample["time"]) if sample["time"] else None, float(sample["value"]))


def _labels(text: str) -> Labels:
    labels, position = {}, 0
    while position < len(text):
        if not (label := _LABEL.match(text, position)):
            raise ValueError("the labels of this sample cannot be read")
        # A name with dots stands among the labels, quoted and alone.
        labels[_unquoted(label[1] or "__name__")], position = _unquoted(label[2]), label.end()
    return labels


def _unquoted(text: str) -> str:
    if not text.startswith('"'):
        return text
    return re.sub(r'\\([\\"n])', lambda escape: "\n" if escape[1] == "n" else escape[1], text[1:-1])
