"""Random untidy traffic, counted again in plain Python from the definitions in docs/method.md."""

import random
import statistics
from collections import Counter, defaultdict
from types import SimpleNamespace

import pytest
from telemetry import Traffic, attributes, rows, store_of

KINDS = {
    "blocked": {"gaps": ["cap", "prior"], "narrowing": True},
    "narrowing": {"narrowing": True},
    "spawn": {"narrowing": False},
    "unexplained": {},
}


def simulate(seed):
    """Interleaved conversations with subagents that move to a newer revision half-way."""
    rng, traffic, checks, attempts = random.Random(seed), Traffic(), [], []
    for n in range(900):
        root = f"kagent:{rng.randrange(40)}"
        c = SimpleNamespace(
            root=root,
            trajectory=rng.choice([root, root, f"{root}:child"]),
            tool=f"mcp/t/{rng.randrange(6)}",
            policy=f"prod@{9 + n // 450}",
            outcome=rng.choice(["allowed"] * 8 + ["denied"] * 3 + ["error", None]),
            seconds=rng.randrange(100, 900) / 1000,
            depth=1 + sum(earlier.root == root for earlier in checks),
            waits=[(rng.randrange(50), rng.randrange(1, 50)) for _ in range(rng.choice([0, 0, 1, 3]))],
        )
        c.kind = rng.choice(list(KINDS)) if c.outcome == "denied" else None
        c.error = rng.choice(["undeclared_tool", "spawn"]) if c.outcome == "error" else None
        offers = [f"{n:015x}{end}" for end in "ab"] if c.kind and rng.random() < 0.7 else []
        traffic.check(root, c.tool, c.outcome, error=c.error, offers=offers, seconds=c.seconds,
                      policy=c.policy, trajectory=c.trajectory, **KINDS.get(c.kind, {}))  # fmt: skip
        span = traffic.spans[-1]
        if c.outcome == "allowed" and rng.random() < 0.1:  # a return declared in advance
            span["attributes"][:0] = attributes({"appa.policy.id": "prod@1", "appa.policy.gaps": '{"cap"}'})
        traffic.lose(*rng.choice([[], ["logs"], ["events"]]) if c.outcome else ["logs", "events"])
        if rng.random() < 0.5:
            traffic.in_hook(root)
        for start, length in c.waits:
            traffic.external(root, "x", seconds=length / 1000, at=traffic.clock + start / 1000, parent=span)
        c.offered, c.tried = bool(offers), []
        while offers and rng.random() < 0.5:
            c.tried.append(rng.choice(["executed", "declined", "no_answer", "refused"]))
            traffic.remedy(root, rng.choice(offers), c.tried[-1])
        attempts += c.tried
        checks.append(c)
    for n, c in enumerate(checks):
        later = [d for d in checks[n:] if (d.root, d.tool, d.outcome) == (c.root, c.tool, "allowed")]
        c.stuck = (c.kind == "blocked" or c.error == "undeclared_tool") and not later
        c.resolved_at = next((d.depth for d in later if d.trajectory == c.trajectory), None)
    rng.shuffle(traffic.spans)
    return traffic, checks, attempts


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    traffic, checks, attempts = simulate(1)
    lens = store_of(tmp_path_factory.mktemp("oracle"), *traffic.documents())
    return SimpleNamespace(lens=lens, checks=checks, attempts=attempts)


def split(checks, key):
    groups = defaultdict(list)
    for check in checks:
        groups[getattr(check, key)].append(check)
    return groups


def figures(checks):
    count = Counter(c.outcome for c in checks) + Counter(c.kind for c in checks if c.kind)
    decided, roots = count["allowed"] + count["denied"], {c.root for c in checks}
    stuck = {c.root for c in checks if c.stuck}
    return {
        **{name: count[name] for name in ("allowed", "denied", *KINDS)},
        "checks": len(checks),
        "errors": count["error"],
        "conversations": len(roots),
        "stuck_conversations": len(stuck),
        "stuck_rate": len(stuck) / len(roots),
        "denial_rate": count["denied"] / decided,
        "block_rate": count["blocked"] / decided,
        "error_rate": count["error"] / len(checks),
        "p95_s": statistics.quantiles([c.seconds for c in checks], n=20, method="inclusive")[-1],
    }


@pytest.mark.parametrize(("by", "key"), [("tool", "tool"), ("policy", "policy"), ("conversation", "root")])
def test_denials_and_latency(world, by, key):
    found = world.lens.denials(by).join(world.lens.latency(by), on=by).rows_by_key(by, named=True)
    groups = split(world.checks, key)
    assert set(found) == set(groups)
    for name, checks in groups.items():
        expected = figures(checks)
        assert {column: found[name][0][column] for column in expected} == pytest.approx(expected)


def test_depth_and_external_time(world):
    found = world.lens.sql("SELECT depth, round(external_s * 1000) AS ms FROM checks ORDER BY time")
    busy = [{ms for start, length in c.waits for ms in range(start, start + length)} for c in world.checks]
    assert found.rows() == [(c.depth, len(ms)) for c, ms in zip(world.checks, busy, strict=True)]


def test_episodes(world):
    expected = Counter((c.trajectory, c.tool, c.resolved_at) for c in world.checks if c.kind)
    found = world.lens.sql("SELECT trajectory, tool, resolved, denials FROM episodes")
    assert sorted(found.rows()) == sorted((*key[:2], key[2] is not None, n) for key, n in expected.items())


def test_remedies_and_funnel(world):
    assert dict(rows(world.lens.remedies("outcome"), "outcome attempts")) == Counter(world.attempts)
    denied = [c for c in world.checks if c.kind]
    executed = [c for c in denied if "executed" in c.tried]
    assert rows(world.lens.remedy_funnel(), "denied offered attempted executed allowed") == [
        (
            len(denied),
            sum(c.offered for c in denied),
            sum(bool(c.tried) for c in denied),
            len(executed),
            sum(c.resolved_at is not None for c in executed),
        )
    ]


def test_compare_agrees_with_each_side(world):
    found = {row[0]: row[2:] for row in rows(world.lens.compare(), "metric tool before after") if not row[1]}
    before, after = (figures(checks) for checks in split(world.checks, "policy").values())
    for metric in ("stuck_rate", "denial_rate", "block_rate", "error_rate", "p95_s"):
        assert found[metric] == pytest.approx((before[metric], after[metric])), metric
