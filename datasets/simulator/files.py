"""Batches records into files, as a Collector's file exporter would."""

from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from .encodings import Encoding
from .records import SPAN_SCOPE, Span

SIGNALS = ("traces", "logs", "metrics")
_BATCH = 512
_RESENT_EVERY = 25  # batches: the exporter retries a request whose answer was lost


class Exporter(ExitStack):
    """Writes one file per signal into `folder`."""

    def __init__(self, folder: Path, encoding: Encoding) -> None:
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self._encoding = encoding
        self._files = {
            signal: self.enter_context((folder / f"{signal}{encoding.suffix}").open("wb"))
            for signal in SIGNALS
        }
        self._waiting: dict[str, dict[str, list[bytes]]] = {signal: defaultdict(list) for signal in SIGNALS}
        self._sent: Counter[str] = Counter()
        for signal in SIGNALS:
            self.callback(self._send, signal)

    def spans(self, spans: list[Span]) -> None:
        encoding, traces, logs = self._encoding, self._waiting["traces"][SPAN_SCOPE], self._waiting["logs"]
        for span in spans:
            traces.append(encoding.span(span))
            for log in span.logs:
                logs[log.scope].append(encoding.log(span, log))
        if len(traces) >= _BATCH:
            self._send("traces")
        if sum(map(len, logs.values())) >= _BATCH:
            self._send("logs")

    def metrics(self, metrics: list[dict[str, Any]]) -> None:
        self._waiting["metrics"][SPAN_SCOPE] += map(self._encoding.metric, metrics)
        self._send("metrics")

    def _send(self, signal: str) -> None:
        if waiting := self._waiting[signal]:
            request = self._encoding.request(signal, waiting)
            self._sent[signal] += 1
            self._files[signal].write(request * (2 if self._sent[signal] % _RESENT_EVERY == 3 else 1))
            waiting.clear()
