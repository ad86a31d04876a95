"""Writes event logs fact by fact, for cases that the simulator does not make."""

import hashlib
import json
import sqlite3
from contextlib import closing

POLICY = """\
[policy]
version = 2

[[policy.tool]]
name = "mcp/web/fetch"
delta = { trust = "suspicious" }

[[policy.tool]]
name = "mcp/files/read"
delta = {}

[[policy.tool]]
name = "mcp/repo/push"
requires = { trust = "trusted" }
delta = {}

[[policy.tool]]
name = "mcp/mail/send"
requires = { audience = { contains = ["$to"] } }
delta = {}

[[policy.tool]]
name = "mcp/shell/run"
annotator = "shell"

[[policy.annotator]]
name = "shell"
builtin = "claude-code"
"""
LOOSE = POLICY.replace('requires = { trust = "trusted" }\n', "")
FETCH, READ, PUSH, SEND, RUN = (
    f"mcp/{name}" for name in ("web/fetch", "files/read", "repo/push", "mail/send", "shell/run")
)
SCHEMA = """
CREATE TABLE IF NOT EXISTS logs(root TEXT, seq INTEGER, facts BLOB, PRIMARY KEY (root, seq));
CREATE TABLE IF NOT EXISTS policy_files(key TEXT PRIMARY KEY, bytes BLOB);
CREATE TABLE IF NOT EXISTS policy_revisions(deployment TEXT, revision INTEGER, key TEXT,
    UNIQUE (deployment, revision));
"""


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()


def label(trust, *readers):
    return {"trust": trust, "audience": [{"readers": list(readers)}] if readers else []}


def answer(trust=None, floor=None, **more):
    requires = {"label": {"trust_floor": floor, "audience": []}, "history": [], "attention": []}
    produced = {"delta": {"trust": trust, "audience": None}, "emits": [], "requires": requires}
    return {"annotator": "shell", "call": "0" * 64, "produced": produced, **more}


ACCEPT = {"id": 0, "steps": [{"Accept": {"from": label(1), "to": label(0)}}], "required": []}


class Root:
    """One conversation. With `revision` None it has the pinned layout."""

    def __init__(self, name, policy=POLICY, revision=1, salt="", **opening):
        self.name, self.revision, self.salt, self.rows = name, revision, salt, []
        self.policies = {revision: policy}
        self.labels = {name: opening.pop("start", label(1))}
        layout = {"deployment": "default", "revision": revision} if revision else {"dialect": 2}
        profile = {"starting_label": self.labels[name]}
        self.add(
            self.fact("TrajectoryOpened", profile=profile, policy_file_key=sha(policy), **layout, **opening)
        )

    def fact(self, kind, by=None, **fields):
        return {kind: {"trajectory": by or self.name, **fields}}

    def add(self, *facts, host=None):
        self.rows.append(json.dumps({"facts": facts, "host": host} if host else facts).encode())
        return self

    def revise(self, policy, label_now=None):
        self.revision += 1
        self.policies[self.revision] = policy
        self.labels[self.name] = label_now or self.labels[self.name]

    def fresh(self, what):
        return sha(f"{self.name}{self.salt}{what}{len(self.rows)}")

    def _batch(self, tool, arguments, by, annotation, **fields):
        batch = self.fresh("batch")
        call = {"tool": tool, "arguments": json.dumps(arguments or {}), "annotation": annotation}
        facts = [self.fact("BasisAdvanced", revision=self.revision)] if self.revision else []
        facts.append(self.fact("ProposalBatchDecided", by, batch=batch, proposals=[call], **fields))
        return batch, facts, {"Call": {"trajectory": by, "batch": batch, "position": 0}}

    def deny(self, tool, arguments=None, *, plan=None, by=None, call_id=None, annotation=None, **fields):
        """Gives the id of the offer, if there is a plan."""
        by = by or self.name
        batch, facts, subject = self._batch(tool, arguments, by, annotation, **fields)
        offer = plan and self.fresh("offer")
        if plan:
            facts.append(self.fact("OfferOpened", by, offer=offer, subject=subject, plan=plan))
        self.add(
            *facts,
            host=call_id and {"kind": "call_denied", "trajectory": by, "call_id": call_id, "batch": batch},
        )
        return offer

    def accept(self, offer, by=None, **fields):
        self.add(self.fact("OfferAccepted", by, offer=offer, **fields))
        return offer

    def allow(
        self,
        tool,
        arguments=None,
        *,
        using=None,
        by=None,
        call_id=None,
        annotation=None,
        effects=(),
        **fields,
    ):
        """Gives the dispatch's id."""
        by = by or self.name
        _, facts, subject = self._batch(tool, arguments, by, annotation, **fields)
        dispatch = {"trajectory": by, "digest": sha(tool), "occurrence": len(self.rows)}
        if using:
            facts.append(self.fact("CallApprovalConsumed", by, offer=using, dispatch=dispatch))
        opened = {
            "dispatch": dispatch,
            "subject": subject,
            "receiving": self.labels[by],
            "proposed_effects": effects,
        }
        facts.append(self.fact("DispatchOpened", by, **opened))
        self.add(
            *facts,
            host=call_id
            and {"kind": "call_bound", "trajectory": by, "call_id": call_id, "dispatch": dispatch},
        )
        return dispatch

    def result(self, dispatch, lowered_to=None, body="ok", effects=()):
        by = dispatch["trajectory"]
        value = {"body": body, "label": lowered_to or label(255)}
        self.labels[by] = lowered_to or self.labels[by]
        return self.add(
            self.fact("DispatchClosed", by, dispatch=dispatch, outcome={"Success": {"effects": effects}}),
            self.fact("ValueAdmitted", by, value=value, provenance={"ToolResult": {"dispatch": dispatch}}),
        )

    def subagent(self, child, dispatch):
        parent, fork = dispatch["trajectory"], {"Spawn": dispatch}
        self.labels[child] = self.labels[parent]
        self.add(self.fact("ForkPrepared", parent, fork=fork, snapshot={"seed": self.labels[parent]}))
        return self.add(self.fact("ForkOpened", child, fork=fork))


def browsing(name, **options):
    """Reads, accepts a narrowing, fetches, and is then blocked: 2 allowed checks and 2 denied, in 8 rows."""
    root = Root(name, **options)
    root.result(root.allow(READ, call_id="c1"))
    offer = root.accept(root.deny(FETCH, plan=ACCEPT, call_id="c2"))
    root.result(root.allow(FETCH, using=offer, call_id="c3"), label(0))
    root.deny(PUSH, call_id="c4")
    return root


def pushing(name, **options):
    """Fetches and then pushes, as only LOOSE allows: 3 checks."""
    root = Root(name, policy=LOOSE, **options)
    offer = root.accept(root.deny(FETCH, plan=ACCEPT, call_id="c1"))
    root.result(root.allow(FETCH, using=offer, call_id="c2"), label(0))
    root.allow(PUSH, call_id="c3")
    return root


def insert(connection, *roots, rows=slice(None)):
    connection.executescript(SCHEMA)
    for root in roots:
        for revision, text in root.policies.items():
            connection.execute("INSERT OR IGNORE INTO policy_files VALUES (?, ?)", (sha(text), text.encode()))
            if revision:
                connection.execute(
                    "INSERT OR IGNORE INTO policy_revisions VALUES ('default', ?, ?)", (revision, sha(text))
                )
        numbered = [(root.name, seq, row) for seq, row in enumerate(root.rows) if row is not None]
        connection.executemany("INSERT OR IGNORE INTO logs VALUES (?, ?, ?)", numbered[rows])
    connection.commit()


def database(path, *roots, rows=slice(None)):
    """Adds the roots to a SQLite file in WAL mode, and closes it. A row that is None is left out."""
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        insert(connection, *roots, rows=rows)
    return path


def stderr_check(second, root, tool, outcome, call_id="", gaps=None, offers=(), seconds=0.002):
    """A check's line, with no colours."""
    span = f'appa.trajectory.root="{root}" appa.trajectory.id="{root}" appa.tool.name="{tool}" '
    span += f'appa.tool.call.id="{call_id}" appa.policy.id="default@1" '
    if gaps is not None:
        span += f"appa.policy.gaps={{{json.dumps(gaps)[1:-1]}}} appa.policy.narrowing={json.dumps(not gaps)} "
    start = f"2026-10-20T09:00:{second:02}.000000Z  INFO appa.hook:appa.policy.check{{{span}"
    start += f'appa.outcome="{outcome}"}}: appa_telemetry: '
    if outcome == "error":
        fields = 'appa.event.name="appa.runtime.failure" appa.component="policy_check" '
        fields += 'appa.error.type="undeclared_tool"'
        return f"{start}runtime flow refused {fields}\n"
    fields = f'appa.event.name="appa.policy.decision" appa.tool.name="{tool}" appa.outcome="{outcome}" '
    fields += f"appa.offer.ids={json.dumps([offer[:16] for offer in offers])} appa.duration.seconds={seconds}"
    return f"{start}policy check completed {fields}\n"
