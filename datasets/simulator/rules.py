"""Decides calls by the two demo policies. It shares no code with appalens, so that it can check it.

It knows only what those files use: plain rules, two ranks, literal readers, effects and attention.
No rule there has both `requires` and a `delta`, so every generation of APPA decides alike.
"""

import hashlib
import json
import tomllib
from importlib.resources import files
from typing import NamedTuple


class State(NamedTuple):
    trusted: bool = True
    audience: frozenset[str] | None = None  # None is the public
    effects: frozenset[str] = frozenset()


class Ruling(NamedTuple):
    gaps: tuple[str, ...]
    narrowing: bool
    after: State  # once the call has run


class Policy:
    def __init__(self, name: str) -> None:
        composed = tomllib.loads(files("appalens.datasets").joinpath(f"{name}.toml").read_text("utf-8"))
        self.name = name
        self.id = hashlib.sha256(json.dumps(composed, sort_keys=True).encode()).hexdigest()
        self.document = composed["policy"]
        self.rules = {rule["name"]: rule for rule in self.document["tool"]}
        self.timeout_s: float = composed["externals"]["timeout_ms"] / 1000
        self._rulings: dict[tuple[str, State], Ruling] = {}

    def rule_on(self, tool: str, state: State) -> Ruling:
        if (tool, state) not in self._rulings:
            after = self._after(tool, state)
            narrowing = (after.trusted, after.audience) != (state.trusted, state.audience)
            self._rulings[tool, state] = Ruling(self._gaps(tool, state), narrowing, after)
        return self._rulings[tool, state]

    def _gaps(self, tool: str, state: State) -> tuple[str, ...]:
        requires = self.rules[tool].get("requires", {})
        readers = set(requires.get("audience", {}).get("contains", ()))
        effects = requires.get("effects", {})
        raised = {
            "attention": "attention" in requires,
            "includes": state.audience is not None and not readers <= state.audience,
            "no_prior": not state.effects.isdisjoint(effects.get("excludes", ())),
            "prior": not state.effects.issuperset(effects.get("contains", ())),
            "trust_floor": requires.get("trust") == "trusted" and not state.trusted,
        }
        return tuple(gap for gap, is_raised in raised.items() if is_raised)

    def _after(self, tool: str, state: State) -> State:
        rule = self.rules[tool]
        delta, audience = rule.get("delta", {}), state.audience
        if "audience" in delta:
            audience = frozenset(delta["audience"] if audience is None else audience & set(delta["audience"]))
        trusted = state.trusted and delta.get("trust") != "suspicious"
        return State(trusted, audience, state.effects.union(rule.get("effects", ())))
