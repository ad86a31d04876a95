"""Policies and conversations for the tests of explain, flows, simulate and propose."""

import json

from telemetry import Traffic

import appalens


def rules(**contracts):
    """A policy with a rule for each tool mcp/t/NAME. A list gives several rules, as (selector, keys)."""
    text = "[policy]\nversion = 2\n"
    for name, contract in contracts.items():
        for selector, keys in [("", contract)] if isinstance(contract, str) else contract:
            text += f'\n[[policy.tool]]\nname = "mcp/t/{name}{selector}"\n{keys}\n'
    return text


class Story(Traffic):
    """`tell("a", "+web !post:trust_floor")` adds a conversation, a word per call of mcp/t/NAME.

    `tool` ran; `+tool` ran once its narrowing was accepted; `~tool` was denied for a narrowing;
    `!tool:gap,gap` was blocked; `^tool:gap` ran on approval; `?tool` was undeclared; `#tool` met an outage.
    A word that ends in `@x` is a call of the subagent x, and `spawn` starts one.
    """

    def tell(self, root, words, **more):
        for word in words.split():
            word, _, child = word.partition("@")
            sign, (name, _, gaps) = word[0], word.lstrip("+~!^?#").partition(":")
            tool = "host/claude-code/Agent" if name == "spawn" else f"mcp/t/{name}"
            given = more | {"trajectory": f"{root}:{child}" if child else None}
            offer = f"{self.next_id:016x}"
            if sign in "+~":
                self.narrow(root, tool, offers=[offer], **given)
            elif sign in "!^":
                self.block(root, tool, *gaps.split(","), offers=[offer] if sign == "^" else [], **given)
            elif sign in "?#":
                self.check(
                    root, tool, error="undeclared_tool" if sign == "?" else "annotation_refused", **given
                )
            if sign in "+^":
                self.remedy(root, offer)
            if sign not in "~!?#":
                self.check(root, tool, **given)
        return self

    def store(self, folder):
        folder.mkdir(exist_ok=True)
        path = folder / "traffic.jsonl"
        path.write_text("".join(json.dumps(document) + "\n" for document in self.documents()))
        lens = appalens.open(folder / "store.duckdb")
        lens.ingest(path)
        return lens


def save(folder, text, name="appa.toml"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def rows(frame, *columns):
    """The rows, sorted, with the tools' common prefix left out."""
    text = json.dumps(frame.select(columns).rows()).replace("mcp/t/", "")
    return sorted(map(tuple, json.loads(text)), key=str)


UNTRUSTED = 'delta = { trust = "suspicious" }'
PRIVATE = 'delta = { audience = ["hr@example.com"] }'
TRUSTED = 'requires = { trust = "trusted" }'
PUBLIC = 'requires = { audience = { contains = ["public"] } }'
SPAWN = '\n[[policy.tool]]\nname = "host/claude-code/Agent"\n'
