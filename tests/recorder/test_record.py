"""Every request here goes to a free loopback port that the test's own recorder has opened."""

import errno
import gzip
import http.client
import json
import os
import signal
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from appalens import UsageError
from appalens.recorder import bodies

JSON, PROTOBUF = "application/json", "application/x-protobuf"


def request(number):
    span = {
        "traceId": f"{number + 1:032x}",
        "spanId": "ab" * 8,
        "name": f"é {number}",
        "startTimeUnixNano": "1",
    }
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}, indent=1).encode()


def connect(endpoint):
    return closing(http.client.HTTPConnection(endpoint.removeprefix("http://"), timeout=30))


def post(endpoint, body, *, path="/v1/traces", method="POST", headers=None):
    with connect(endpoint) as connection:
        connection.request(method, path, body, {"Content-Type": JSON, **(headers or {})})
        response = connection.getresponse()
        return response.status, response.read()


def saved(folder):
    return [json.loads(line) for file in sorted(folder.iterdir()) for line in file.read_bytes().splitlines()]


def requests(*numbers):
    return [json.loads(request(number)) for number in numbers]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "données reçues"


@pytest.fixture
def endpoint(lens, folder):
    with lens.record(folder, port=0) as recorder:
        yield recorder.endpoint


@pytest.fixture
def start(folder):
    """Starts the command, and gives its process and the endpoint that it printed."""
    processes = []

    def start():
        words = [sys.executable, "-m", "appalens", "record", "-o", folder, "--port", "0"]
        processes.append(subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        variable, endpoint = processes[-1].stdout.readline().strip().split("=")
        assert variable == "export OTEL_EXPORTER_OTLP_ENDPOINT"
        assert endpoint.startswith("http://127.0.0.1:")
        return processes[-1], endpoint

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("compression", [Compression.NoCompression, Compression.Gzip])
def test_what_the_sdk_sends_is_loaded(lens, folder, endpoint, compression, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    tracing, logging = TracerProvider(), LoggerProvider()
    tracing.add_span_processor(
        SimpleSpanProcessor(OTLPSpanExporter(f"{endpoint}/v1/traces", compression=compression))
    )
    logging.add_log_record_processor(
        SimpleLogRecordProcessor(OTLPLogExporter(f"{endpoint}/v1/logs", compression=compression))
    )
    metering = MeterProvider(
        [PeriodicExportingMetricReader(OTLPMetricExporter(f"{endpoint}/v1/metrics", compression=compression))]
    )
    for name in ("first", "second"):
        with tracing.get_tracer("test").start_as_current_span(name):
            logging.get_logger("test").emit(body=f"in {name}")
            metering.get_meter("test").create_counter("calls").add(1)
    for provider in (tracing, logging, metering):
        provider.shutdown()

    lens.ingest(folder, strict=True)
    joined = "SELECT s.name, l.body FROM spans s JOIN logs l USING (trace_id, span_id) ORDER BY 1"
    assert lens.sql(joined).rows() == [("first", "in first"), ("second", "in second")]
    assert lens.sql("SELECT name, value FROM metric_points").rows() == [("calls", 2)]


def test_json_is_saved_one_request_a_line_however_it_came(folder, endpoint):
    packed = gzip.compress(request(3))
    with connect(endpoint) as connection:  # one connection, kept alive
        for body, headers in [
            (request(0), {"Content-Type": "Application/JSON; charset=utf-8"}),
            (b"\xef\xbb\xbf" + request(1).replace(b"\n", b"\r\n"), {}),
            (gzip.compress(request(2)), {"Content-Encoding": "gzip"}),
            (iter([packed[:20], packed[20:]]), {"Content-Encoding": "gzip"}),  # sent in chunks
        ]:
            connection.request("POST", "/v1/traces", body, {"Content-Type": JSON, **headers})
            response = connection.getresponse()
            assert (response.status, response.headers["Content-Type"], response.read()) == (200, JSON, b"{}")
    assert saved(folder) == requests(0, 1, 2, 3)
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600]


def test_an_empty_request_succeeds_and_saves_nothing(folder, endpoint):
    assert post(endpoint, b"{}") == post(endpoint, b'{"resourceSpans": []}') == (200, b"{}")
    assert post(endpoint, b'{"resourceSpans": [{"scopeSpans": []}]}') == (200, b"{}")
    for body in (b"", b"\x0a\x02\x0a\x00"):  # nothing, and a resource with no spans
        assert post(endpoint, body, headers={"Content-Type": PROTOBUF}) == (200, b"")
    assert not list(folder.iterdir())


REFUSALS = {
    "cut JSON": (400, "not OTLP traces", request(0)[:-5], {}),
    "not UTF-8": (400, "not OTLP traces", b'{"resourceSpans": [{"a": "\xff"}]}', {}),
    "wrong shape": (400, "not OTLP traces", b'{"resourceSpans": [7]}', {}),
    "deep": (400, "not OTLP traces", b'{"resourceSpans": [{"a":' + b"[" * 50_000, {}),
    "another signal": (400, "no resourceLogs", request(0), {"path": "/v1/logs"}),
    "cut gzip": (400, "gzip", gzip.compress(request(0))[:-9], {"headers": {"Content-Encoding": "gzip"}}),
    "no loadable record": (400, "neither hex nor base64", request(0).replace(b"abab", b"zzzz"), {}),
    "path": (404, "/v1/traces", request(0), {"path": "/"}),
    "method": (405, "POST", None, {"method": "GET"}),
    "large": (413, "smaller batches", b" " * 5_000_000, {}),
    "large in chunks": (413, "smaller batches", [b" " * 600_000] * 2, {}),
    "large unpacked": (
        413,
        "smaller",
        gzip.compress(b" " * 2**21),
        {"headers": {"Content-Encoding": "gzip"}},
    ),
    "compression": (415, "gzip", request(0), {"headers": {"Content-Encoding": "br"}}),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_says_why_and_saves_nothing(folder, endpoint, case, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BYTES", 1 << 20)
    expected, reason, body, options = REFUSALS[case]
    status, answer = post(endpoint, body, **options)
    assert status == expected
    assert reason in json.loads(answer)["message"]
    assert post(endpoint, request(1))[0] == 200
    assert saved(folder) == requests(1)


@pytest.mark.parametrize(("content_type", "expected"), [(PROTOBUF, 400), ("text/plain", 415)])
def test_other_refusals_are_a_protobuf_status(endpoint, content_type, expected):
    status, answer = post(endpoint, b"\x0a\x7fcut", headers={"Content-Type": content_type})
    assert status == expected
    assert "protobuf" in Status.FromString(answer).message


@pytest.mark.parametrize("headers", [{"Content-Length": "-1"}, {"Transfer-Encoding": "chunked"}])
def test_invalid_http_is_refused_and_saves_nothing(folder, endpoint, headers):
    assert post(endpoint, b"zz\r\n", headers=headers)[0] == 400
    assert post(endpoint, request(1))[0] == 200
    assert saved(folder) == requests(1)


def test_a_record_that_will_not_load_is_not_acknowledged(lens, folder, endpoint):
    mixed = json.loads(request(0))
    mixed["resourceSpans"] += json.loads(request(1).replace(b"abab", b"zzzz"))["resourceSpans"]
    status, answer = post(endpoint, json.dumps(mixed).encode())
    assert (status, json.loads(answer)["partialSuccess"]["rejectedSpans"]) == (200, "1")
    lens.ingest(folder)
    assert lens.sql("SELECT name FROM spans").rows() == [("é 0",)]


def open_socket(endpoint):
    return socket.create_connection(("127.0.0.1", int(endpoint.rpartition(":")[2])), timeout=30)


def test_a_grpc_client_is_told_what_to_set(endpoint, caplog):
    with open_socket(endpoint) as connection:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0")
        assert connection.recv(12) == b"HTTP/1.1 505"
    with open_socket(endpoint) as connection, pytest.raises(ssl.SSLError):
        ssl.create_default_context().wrap_socket(connection, server_hostname="localhost")
    plain, secure = caplog.messages
    assert "speaks gRPC" in plain
    assert "speaks TLS" in secure
    for message in caplog.messages:
        assert (
            f"OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and OTEL_EXPORTER_OTLP_ENDPOINT={endpoint}" in message
        )


def test_a_sender_that_asks_first_is_told_to_continue(folder, endpoint):
    head = f"POST /v1/traces HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Type: {JSON}\r\n"
    with open_socket(endpoint) as connection:
        connection.sendall(f"{head}Content-Length: {len(request(0))}\r\n\r\n".encode())
        assert connection.recv(1024).startswith(b"HTTP/1.1 100")
        connection.sendall(request(0))
        assert connection.recv(12) == b"HTTP/1.1 200"
    assert saved(folder) == requests(0)


def test_a_failing_disk_is_a_503_that_leaves_no_trace(folder, endpoint, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    post(endpoint, request(0))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        answers = {post(endpoint, request(number)) for number in (1, 2)}
    assert answers == {(503, b'{"message": "cannot save: No space left on device"}')}
    assert post(endpoint, request(3))[0] == 200
    assert saved(folder) == requests(0, 3)


def test_files_rotate_and_parallel_requests_stay_whole(lens, folder):
    with lens.record(folder, port=0, rotate_mb=0.001) as recorder, ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda number: post(recorder.endpoint, request(number)), range(40))) == {
            (200, b"{}")
        }
    assert recorder.requests == 40
    assert max(file.stat().st_size for file in folder.iterdir()) <= 1000
    assert sorted(saved(folder), key=str) == sorted(requests(*range(40)), key=str)


def test_deleting_the_files_does_not_lose_later_requests(folder, endpoint):
    post(endpoint, request(0))
    next(folder.iterdir()).unlink()
    folder.rmdir()
    post(endpoint, request(1))
    assert saved(folder) == requests(1)


def test_a_kill_loses_nothing_acknowledged(lens, folder, start):
    process, endpoint = start()
    acknowledged, under_way = [], threading.Event()

    def send():
        with suppress(OSError, http.client.HTTPException), connect(endpoint) as connection:
            while True:
                connection.request("POST", "/v1/traces", request(len(acknowledged)), {"Content-Type": JSON})
                assert connection.getresponse().read() == b"{}"
                acknowledged.append(f"é {len(acknowledged)}")
                if len(acknowledged) == 30:
                    under_way.set()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(send)
        under_way.wait(60)
        process.kill()
    with next(folder.iterdir()).open("ab") as file:
        file.write(b'{"resourceSpans":[{"sco')  # the worst that a kill can leave
    with lens.record(folder, port=0) as recorder:
        post(recorder.endpoint, request(10**9))

    lens.ingest(folder)
    assert len(acknowledged) >= 30
    assert set(lens.sql("SELECT name FROM spans")["name"]) >= {*acknowledged, f"é {10**9}"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_cleanly_though_a_sender_is_connected(folder, start, stop):
    process, endpoint = start()
    with connect(endpoint) as connection:
        connection.request("POST", "/v1/traces", request(0), {"Content-Type": JSON})
        connection.getresponse().read()
        process.send_signal(stop)
        last_line = process.communicate(timeout=60)[1].splitlines()[-1]
    assert process.returncode == 0
    assert last_line == f"Requests saved: 1. Next: appalens ingest '{folder}'"


def test_a_busy_port_is_one_line(folder):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        words = [sys.executable, "-m", "appalens", "record", "-o", folder, "--port", str(port)]
        done = subprocess.run(words, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, folder.exists()) == (2, "", False)
    [line] = done.stderr.splitlines()
    assert line.startswith(f"error: cannot listen on 127.0.0.1:{port} (Address already in use)")


def test_unusable_options_are_named(lens, folder):
    folder.write_text("a file")
    for options, cause in [({}, "folder"), ({"port": 70000}, "port"), ({"rotate_mb": 0}, "rotate")]:
        with pytest.raises(UsageError, match=cause):
            lens.record(folder, **{"port": 0, **options})
