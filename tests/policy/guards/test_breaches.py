"""Guards against traffic that the event log and the stderr log each show a part of."""

import pytest
from log_rows import FETCH, READ, SEND, Root, database, label, stderr_check

ROOT, SUBAGENT = "cc:1", "cc:1:a"


def by_subagent(line):
    return line.replace(f'appa.trajectory.id="{ROOT}"', f'appa.trajectory.id="{SUBAGENT}"')


@pytest.mark.parametrize("ends_on_an_error", [False, True])
def test_what_a_subagent_fetched_reaches_its_parent(ends_on_an_error, lens, tmp_path):
    """The event log has no errors, so the subagent's last check can be one that it does not show."""
    root = Root(ROOT)
    root.subagent(SUBAGENT, root.allow(READ, call_id="spawn"))
    root.result(root.allow(FETCH, by=SUBAGENT, call_id="fetch"), label(0))
    root.allow(READ, call_id="meanwhile")
    returned = {"ChildReturn": {"child": SUBAGENT, "id": {"child": SUBAGENT, "occurrence": 0}}}
    root.add(root.fact("ValueAdmitted", value={"body": "page", "label": label(0)}, provenance=returned))
    root.allow(SEND, {"to": "a@example.com"}, call_id="send")
    database(tmp_path / "data/appa.db", root)

    lines = [
        stderr_check(1, ROOT, READ, "allowed", "spawn"),
        by_subagent(stderr_check(2, ROOT, FETCH, "allowed", "fetch")),
        stderr_check(4, ROOT, READ, "allowed", "meanwhile"),
        stderr_check(5, ROOT, SEND, "allowed", "send"),
    ]
    if ends_on_an_error:
        lines.insert(2, by_subagent(stderr_check(3, ROOT, "mcp/x/unknown", "error", "fault")))
    (tmp_path / "data/runtime.stderr.log").write_text("".join(lines))
    config = tmp_path / "appalens.toml"
    config.write_text(f'[[guard]]\nname = "no mail"\nafter = ["{FETCH}"]\nnever = ["{SEND}"]\n')
    lens.ingest(tmp_path / "data")

    rows = lens.policy_flows(guard="no mail", config=config, show="conversations")
    assert rows.select("conversation", "source", "sink", "certainty").rows() == [
        (ROOT, FETCH, SEND, "certain")
    ]
    assert "Recorded conversations broke the guard “no mail”" in lens.review(config=config).findings["title"]
