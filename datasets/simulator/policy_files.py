"""Reads a policy file for the simulator, and joins it with the files that it includes."""

import hashlib
import json
import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomlkit

Table = dict[str, Any]

_RULE_KEYS = {"name", "delta", "requires", "effects", "tags", "annotator", "parameters", "description"}
_PERMITS_KEYS = {"trust_below", "audience_missing", "effects_containing", "attention"}


class CannotSimulate(ValueError):
    """The simulator would have to guess. The message says at what."""


def bundled(name: str) -> str:
    return files("appalens.datasets").joinpath(f"{name}.toml").read_text("utf-8")


def hash_of_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def hash_of_meaning(text: str) -> str:
    return hash_of_text(json.dumps(tomllib.loads(text), sort_keys=True))


def read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise CannotSimulate(f"{path} is not TOML: {error}") from None


def composed_text(path: Path) -> str:
    """The one text that a runtime records for a policy and its included files."""
    root = read_toml(path)
    if root.get("policy", {}).get("version") != 2:
        raise CannotSimulate(f"{path} is no policy of version 2")
    if "include" not in root:
        return path.read_text("utf-8-sig")
    parts = [read_toml(path.parent / name) for name in root.pop("include")]
    for part in parts:
        _merge_tables(root.setdefault("externals", {}), part.get("externals", {}))
    for part in parts:
        _add_policy(root, part.get("policy", {}))
    return tomlkit.dumps(root)


def _merge_tables(target: Table, source: Table) -> None:
    for key, value in source.items():
        if isinstance(value, dict):
            _merge_tables(target.setdefault(key, {}), value)
        else:
            target.setdefault(key, value)


def _add_policy(root: Table, included: Table) -> None:
    policy, bound_sanitizers = root["policy"], root["externals"].get("sanitizers", {})
    policy.setdefault("tool", []).extend(included.get("tool", []))
    for kind in ("annotator", "authority", "sanitizer"):
        declared = {component["name"] for component in policy.get(kind, [])}
        for component in included.get(kind, []):
            is_unbound = kind == "sanitizer" and component["name"] not in bound_sanitizers
            if component["name"] not in declared and not is_unbound:
                policy.setdefault(kind, []).append(component)
    if confined := included.get("deployment", {}).get("confined_results"):
        policy.setdefault("deployment", {}).setdefault("confined_results", []).extend(confined)


def refuse_unknown_parts(document: Table) -> None:
    """A tally is worth nothing if a part of the policy was passed over."""
    policy = document["policy"]
    unknown: list[str] = [key for key in ("aliases", "server_aliases") if key in document]
    if "group" in policy.get("audience", {}):
        unknown.append("named groups")
    for rule in policy.get("tool", []):
        unknown += rule.keys() - _RULE_KEYS
    for authority in policy.get("authority", []):
        unknown += authority.keys() - {"name", "hint", "tags", "permits"}
        unknown += authority["permits"].keys() - _PERMITS_KEYS
    if any("tool_input" in sanitizer["on"] for sanitizer in policy.get("sanitizer", [])):
        unknown.append("input sanitizers")
    if unknown:
        raise CannotSimulate(f"the simulator cannot follow a policy with {', '.join(sorted(set(unknown)))}")
