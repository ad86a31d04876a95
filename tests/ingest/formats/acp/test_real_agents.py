"""Simulated sessions in the shapes that real agents and hosts send."""

from random import Random

import pytest
from acp_records import NOON_MS, otlp_logs
from reviews import every

import appalens
from appalens.datasets.acp_writer import Call, Run

PASSWORD = "tulip7Quay"


class AskingRun(Run):
    """A session whose agent sends protocol messages for its calls, and replies of its own making."""

    def __init__(self, number, *, traced=False, messages=lambda call_id: [], reply=None):
        super().__init__(f"s{number}", NOON_MS + number * 10**7, traced=traced)
        self.messages, self.reply, self.calls = messages, reply, 0
        self.open()

    def _call(self, call, number, turn, ids):
        self.calls += 1
        for message in self.messages(f"{self.session}-{self.calls}"):
            self._message("inbound", {"id": self.calls} | message)
        super()._call(call, number, turn, ids)

    def _report(self, tokens, cost):
        for message in self.reply or [{"result": {"stopReason": "end_turn"}}]:
            self._message("inbound", message if "method" in message else {"id": self._requests} | message)
        return {}


def asking(call_id, raw_input):
    call = {"toolCallId": call_id, "rawInput": raw_input}
    return {"method": "session/request_permission", "params": {"toolCall": call}}


def update(**fields):
    return {"method": "session/update", "params": {"update": fields}}


def load_runs(lens, folder, runs, content="summary"):
    for run in runs:
        run.write(folder / run.session / "runtime.log")
    lens.ingest(folder, content=content)


def findings(lens):
    return {each["kind"]: each for each in every(lens.review()) if each["kind"] != "failed_turns"}


def twelve_requests(messages, title="Permission request"):
    calls = [Call("execute_command", title, "allowed", wait_ms=4000 + 300 * n) for n in range(3)]
    return [AskingRun(n, messages=messages).turn("a", calls).turn("b", calls) for n in range(2)]


RAW_INPUTS = {
    "through a shell": lambda id: [asking(id, {"command": ["/bin/zsh", "-lc", f"ls {id}"]})],
    "as words": lambda id: [asking(id, {"command": ["ls", id]})],
    "with arguments": lambda id: [asking(id, {"command": "ls", "args": [id]})],
    "in an update": lambda id: [
        asking(id, {}),
        update(sessionUpdate="tool_call_update", toolCallId=id, rawInput={"command": f"ls {id}"}),
    ],
}


@pytest.mark.parametrize("shape", RAW_INPUTS)
def test_commands_under_one_title_are_told_apart_by_their_raw_input(lens, tmp_path, shape):
    load_runs(lens, tmp_path / "acp", twelve_requests(RAW_INPUTS[shape]))
    waits = dict(lens.sessions("request")["request", "wait_s"].rows())
    assert waits == {f"ls s{n}-{call + 1}": 4 + 0.3 * (call % 3) for n in range(2) for call in range(6)}


def test_raw_input_is_content(lens, tmp_path):
    runs = twelve_requests(lambda id: [asking(id, {"command": f"cat {PASSWORD}"})])
    load_runs(lens, tmp_path / "acp", runs, content="none")
    assert lens.sql("SELECT count(*) FROM raw_logs l WHERE contains(l::VARCHAR, 'tulip')").item() == 0
    assert lens.sessions("request")["request", "requests"].rows() == [(None, 12)]


@pytest.mark.parametrize("title", ["bash", "Run shell command"])
def test_requests_with_only_a_general_title_are_not_taken_for_one(lens, tmp_path, title):
    load_runs(lens, tmp_path / "acp", twelve_requests(lambda id: [asking(id, {})], title))
    rows = lens.sessions("request")
    assert rows["request", "requests"].rows() == [(None, 12)]
    assert any("12 requests cannot be told apart" in note for note in rows.notes)
    assert findings(lens) == {}


def test_a_password_reaches_no_review_id_or_decision(lens, cli, tmp_path):
    command = f"DB_PASSWORD={PASSWORD} npm run migrate"
    load_runs(lens, tmp_path / "acp", twelve_requests(lambda id: [asking(id, {"command": command})], command))
    review, found, config = lens.review(), findings(lens)["always_allowed"], tmp_path / "appalens.toml"
    assert "DB_PASSWORD=*** npm run migrate" in found["title"]
    assert cli("decide", found["id"], "--as", "intended", "--reason", "ok", "--config", config).exit_code == 0
    shown = [
        review.to_json(),
        review.to_html(),
        review.to_markdown(),
        cli("sessions", "--by", "request").stdout,
    ]
    assert PASSWORD not in "".join(shown)
    assert "migrate" not in found["id"] + config.read_text()


COUNTS = {"input_tokens": 1000, "output_tokens": 200}
HALF = {"inputTokens": 500, "outputTokens": 100}
REPLIES = {
    "quota": [{"result": {"_meta": {"quota": {"model_usage": [COUNTS], "token_count": COUNTS}}}}],
    "by model": [{"result": {"_meta": {"quota": {"model_usage": [{"token_count": HALF}] * 2}}}}],
    "twice": [{"result": {"usage": {"inputTokens": 1000, "outputTokens": 200}, "_meta": {"usage": HALF}}}],
    "by call": [
        update(sessionUpdate="agent_message_chunk", _meta={"usage": HALF}),
        update(
            sessionUpdate="agent_message_chunk",
            _meta={"usage": {"promptTokens": 500, "completionTokens": 100}},
        ),
        {"result": {"stopReason": "end_turn"}},
    ],
}


@pytest.mark.parametrize("shape", REPLIES)
def test_tokens_under_meta_are_counted_once(lens, load, tmp_path, shape):
    runs = [AskingRun(n, traced=n == 1, reply=REPLIES[shape]).turn("a").turn("b") for n in range(3)]
    load_runs(lens, tmp_path / "acp", runs[:2], content="none")
    load(otlp_logs(runs[2].logs))
    assert (
        lens.sessions("usage")["input_tokens", "output_tokens", "total_tokens"].rows()
        == [(2000, 400, 2400)] * 3
    )


def refusals(waits_ms):
    allowed = Call("execute_command", "ls", "allowed", wait_ms=3000, target="ls")
    return [
        AskingRun(n).turn("a", [allowed, Call("execute_command", "npm test", "denied", wait_ms=wait)])
        for n, wait in enumerate(waits_ms)
    ]


@pytest.mark.parametrize("timer_ms", [30_000, 300_000])
def test_refusals_on_a_timer_are_not_taken_for_peoples(lens, tmp_path, timer_ms):
    load_runs(lens, tmp_path / "acp", refusals([4200, *(timer_ms + late for late in (0, 1, 4, 9, 16, 120))]))
    assert lens.sessions("request").filter(request="npm test")["denied", "timed_out"].row(0) == (7, 6)
    found = findings(lens)
    assert list(found) == ["timed_out_requests"]
    assert "6 refusals are probably timeouts" in found["timed_out_requests"]["title"]


def test_many_refusals_by_people_are_no_timer(lens, tmp_path):
    random = Random(1)
    calls = [
        Call("execute_command", "npm test", "denied", wait_ms=int(1000 * random.lognormvariate(3, 0.6)))
        for _ in range(600)
    ]
    load_runs(lens, tmp_path / "acp", [AskingRun(0).turn("a", calls)], content="none")
    assert lens.sessions("request")["denied", "timed_out"].row(0) == (600, 0)


def test_an_errors_file_alone_gives_no_rate_and_no_advice(lens, load):
    load(*(log for run in refusals([4000] * 6) for log in run.logs if log["severityNumber"] >= 13))
    assert lens.denials()["denied", "denial_rate"].row(0) == (6, None)
    assert findings(lens) == {}


def test_the_shared_cases(samples, tmp_path):
    def loaded(case):
        lens = appalens.open(tmp_path / f"{case.replace('/', '-')}.duckdb")
        lens.ingest(samples / "cases" / case, content="summary")
        return lens

    assert loaded("acp/generic-title/codex.log.jsonl.gz").sessions("request")["request"].n_unique() == 24
    assert findings(loaded("acp/generic-title")) == {}
    assert loaded("acp/meta-quota").sessions("total")["total_tokens"].item() == 7200
    assert list(findings(loaded("acp/timeout-refusal"))) == ["timed_out_requests"]
