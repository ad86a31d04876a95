"""Seeded random policies over three tools, and random edits of them."""

import copy
import random

from policy_texts import bound, text

from appalens.policy.loading.load import load_texts

TOOLS = ["mcp/s/a", "mcp/s/b", "mcp/s/c"]
SELECTORS = ["", "", "", "(x:p*)", "(x:*q)", "(x:pq)", "(x:p|q)", "(to:al)", "(x:p*,to:bo)"]
ARGUMENTS = [
    {"x": x, "to": to} for x, to in [("p", "al"), ("pq", "bo"), ("q", "bo"), ("p|q", "al"), ("r", "cy")]
]
RANKS = ["low", "mid", "high"]
AUDIENCES = [["al"], ["bo"], ["al", "bo"], ["self"], ["internal"], ["public"], ["@team"]]
EFFECTS, TAGS = [["e"], ["f"], ["e", "f"]], [["t"], ["u"], ["t", "u"]]
CHOICES = {
    "tool": {
        "delta.trust": RANKS, "delta.audience": AUDIENCES, "effects": EFFECTS, "tags": TAGS,
        "requires.trust": RANKS, "requires.audience.contains": [*AUDIENCES, ["$to"]],
        "requires.audience.within": AUDIENCES, "requires.attention": [["m"], ["blocked"]],
        "requires.effects.contains": EFFECTS, "requires.effects.excludes": EFFECTS,
        "forwards.trust": RANKS, "forwards.audience": AUDIENCES,
    },
    "authority": {
        "tags": TAGS, "except_tags": TAGS, "permits.trust_below": RANKS,
        "permits.audience_missing": AUDIENCES, "permits.attention": [["m"], ["*"]],
        "permits.effects_containing": EFFECTS, "permits.prior_effects_containing": EFFECTS,
    },
    "sanitizer": {"tags": TAGS},
    "root": {
        "deployment.starting_label.trust": RANKS, "deployment.starting_label.audience": AUDIENCES,
        "deployment.confined_results": [TOOLS[:1], TOOLS[1:], TOOLS], "audience.internal": [["dir:all"]],
        "audience.group.team.within": ["self", "internal"],
    },
}  # fmt: skip
G3_ONLY = ("forwards", "except_tags", "prior_effects")


class Maker:
    """Holds a policy as {"root": keys, "tool": [rules], ...}; each rule says which file it is in."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.generation = self.random.choice(["0.25.0", "0.35.1", "0.44.0", None])
        self.g3_keys = self.generation in ("0.44.0", None) and self.random.random() < 0.5
        self.server_aliases = seed % 2 == 1  # which both generations load
        # Keys that bear on one another seldom meet by chance, so most policies keep to one theme.
        self.theme = self.random.choice(["", "trust", "audience", "audience", "effects"])

    def keys(self, kind, share):
        usable = [key for key in CHOICES[kind] if self.g3_keys or not any(word in key for word in G3_ONLY)]
        if self.theme and kind == "tool":
            usable, share = [key for key in usable if self.theme in key or key == "tags"], 2 * share
        return {key: self.random.choice(CHOICES[kind][key]) for key in usable if self.random.random() < share}

    def entry(self, kind):
        pick = self.random.choice
        if kind == "tool":
            place = {"name": pick(TOOLS) + pick(SELECTORS), "file": pick(["root", "root", "one", "two"])}
            return place | self.keys(kind, 0.2)
        entry = {"name": f"n{self.random.getrandbits(32)}"} | self.keys(kind, 0.4)
        if kind == "sanitizer":
            dimension, ends = pick([("trust", RANKS), ("audience", AUDIENCES)])
            entry["on"] = pick([["tool_input"], ["tool_output"], ["tool_input", "tool_output"]])
            entry |= {f"permits.{dimension}.from": pick(ends), f"permits.{dimension}.to": pick(ends)}
        return entry

    def policy(self):
        counts = {"tool": self.random.randint(4, 8), "authority": self.random.randint(0, 2), "sanitizer": 2}
        made = {kind: [self.entry(kind) for _ in range(count)] for kind, count in counts.items()}
        return made | {
            "root": self.keys("root", 0.35),
            "include": ["one", "two"],
            "*": self.random.random() < 0.3,
        }

    def edit(self, made):
        made, pick = copy.deepcopy(made), self.random.choice
        kind = pick(["tool"] * 5 + ["authority", "sanitizer", "root", "layout"])
        entries = [made["root"]] if kind == "root" else made.get(kind)
        action = "key" if kind == "root" else pick(["key"] * 4 + ["add", "remove", "swap", "redraw"])
        if kind == "layout":
            made |= pick([{"include": pick([["two", "one"], ["one"], []])}, {"*": not made["*"]}])
        elif action == "add" or not entries:
            entries.insert(self.random.randint(0, len(entries)), self.entry(kind))
        elif action == "remove":
            entries.remove(pick(entries))
        elif action == "swap":
            self.random.shuffle(entries)
        elif action == "redraw":
            entry, fresh = pick(entries), self.entry(kind)
            key = pick(sorted(entry.keys() & fresh.keys()))
            entry[key] = fresh[key]
        else:
            entry, fresh = pick(entries), self.keys(kind, 1)
            key = pick([*fresh, *sorted(entry.keys() & fresh.keys()) * 3])
            if entry.pop(key, None) is None or self.random.random() < 0.5:
                entry[key] = fresh[key]
        return made

    def load(self, made):
        def rules(file):
            return [nested(each) for each in made["tool"] if each["file"] == file]

        root_keys, extra_rules = dict(made["root"]), []
        if made["*"]:
            extra_rules.append({"name": "*", "annotator": "idle"})
        if made.get("subagents"):
            root_keys["deployment.context_control"] = True
            extra_rules.append({"name": "host/claude-code/Agent"})
        top = {"include": [f"{name}.toml" for name in made["include"]]}
        builtins = {
            each["name"]: "hitl" if each["name"][-1] in "02468" else "llm" for each in made["authority"]
        }
        top |= bound("authorities", **builtins)
        if self.server_aliases:
            top["server_aliases"] = {"unused": ["elsewhere"]}
        root = text(
            *rules("root"),
            *extra_rules,
            top=top,
            trust_chain=RANKS,
            annotator=[{"name": "idle", "ranks": [], "audiences": [], "marks": [], "effects": []}],
            **{kind: list(map(nested, made[kind])) for kind in ("authority", "sanitizer")},
            **nested(root_keys),
        )
        texts = {"appa.toml": root, "one.toml": text(*rules("one")), "two.toml": text(*rules("two"))}
        return load_texts(texts, "appa.toml", generation=self.generation)


def nested(flat):
    result = {}
    for key, value in flat.items():
        *parents, last = key.split(".")
        table = result
        for parent in parents:
            table = table.setdefault(parent, {})
        table[last] = value
    result.pop("file", None)
    return result
