"""Builds small policies for tests: `policy(tool("mcp/web/fetch", delta={"trust": "suspicious"}))`."""

import json

from appalens.policy.loading.load import load_texts


def inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {inline(each)}" for key, each in value.items()) + "}"
    return "[" + ", ".join(map(inline, value)) + "]" if isinstance(value, list) else json.dumps(value)


def tool(name, **keys):
    return {"name": name, **keys}


def text(*tools, top=None, **body):
    """A policy file. `top` holds the keys outside [policy]. Without either, rule n is on line 3 + n."""
    lines = [f"{key} = {inline(value)}" for key, value in (top or {}).items()]
    lines += ["[policy]", "version = 2", *(f"{key} = {inline(value)}" for key, value in body.items())]
    return "\n".join([*lines, "tool = [", *(f"  {inline(each)}," for each in tools), "]", ""])


def policy(*tools, files=None, generation=None, host=None, **keys):
    texts = {"appa.toml": text(*tools, **keys), **(files or {})}
    return load_texts(texts, "appa.toml", generation=generation, host=host)


def needs(*readers):
    return {"audience": {"contains": list(readers)}}


def bound(kind, **builtins):
    """The `top` that binds components to builtins."""
    return {"externals": {kind: {name: {"builtin": builtin} for name, builtin in builtins.items()}}}


TRUSTED = {"trust": "trusted"}
SUSPICIOUS = {"trust": "suspicious"}
