"""Tool names. Telemetry holds canonical ids; a rule may use its host's spelling instead."""

import re
from collections.abc import Collection, Iterable

from appalens.policy.model.answers import MAYBE, NO, YES, Answer

SPELLING_HOSTS = ("claude-code", "kagent", "archestra")  # those whose policies use short names
HOSTS = (*SPELLING_HOSTS, "amp", "codex", "hermes", "opencode")
MULTI_USER_HOSTS = ("kagent", "archestra")  # where a session may have a principal
CLAUDE_CODE_SPAWNS = ("host/claude-code/Agent", "host/claude-code/Task", "host/claude-code/Workflow")

_SEGMENT = r"[A-Za-z0-9_.-]+"
_CANONICAL = re.compile(rf"(?:mcp|host|agent)/(?![^/]*__){_SEGMENT}/{_SEGMENT}")
_SPELLED = re.compile(rf"(?:(?:mcp|host|agent|tool)/{_SEGMENT}/)?{_SEGMENT}|\*")
_NAMESPACES = {"kagent-gate": "kagent"} | {host: host for host in HOSTS}
_KAGENT_AGENT = "__NS__"  # stands between the namespace and the name of another agent
_CLAUDE_CODE_TOOLS = re.compile("Agent|Bash|Edit|Glob|Grep|Read|Skill|Task|WebFetch|WebSearch|Write")


def is_canonical(tool: str) -> bool:
    """Whether `tool` is a well-formed `<family>/<namespace>/<tool>`, and so safe to write into a rule."""
    return _CANONICAL.fullmatch(tool) is not None


def is_rule_name(name: str) -> bool:
    return _SPELLED.fullmatch(name) is not None


def is_short(name: str) -> bool:
    """Whether a rule's name is in a host's own spelling, so that its meaning depends on the host."""
    return "/" not in name and name != "*"


def host_of(tool: str) -> str | None:
    """The host that a canonical id gives away, if any."""
    family, _, rest = tool.partition("/")
    if family == "host":
        return _NAMESPACES.get(rest.partition("/")[0])
    return "kagent" if family == "agent" else None


def hosts_suggested(names: Iterable[str]) -> tuple[str, ...]:
    """A guess: the hosts whose spellings occur among rule names."""
    found = set()
    has_lower_case_name = False
    for name in names:
        if "/" in name:
            found.add(host_of(name))
        elif name.startswith("mcp__") or _CLAUDE_CODE_TOOLS.fullmatch(name):
            found.add("claude-code")
        elif _KAGENT_AGENT in name:
            found.add("kagent")
        elif "__" in name:
            found.add("archestra")
        elif name[:1].islower():
            has_lower_case_name = True
    if has_lower_case_name and "archestra" not in found:
        found.add("kagent")
    return tuple(host for host in HOSTS if host in found)


def hosts_named(names: Iterable[str]) -> set[str]:
    """The hosts that rule names give away. A bare name gives none away, since every host reads it."""
    found = set()
    for name in names:
        if name.startswith("mcp__"):
            found.add("claude-code")
        elif is_short(name) and _KAGENT_AGENT in name:
            found.add("kagent")
        elif host := host_of(name):
            found.add(host)
    return found


def host_proven(names: Collection[str]) -> str | None:
    """The one host that these rule names give away, unless one of them can only be meant for another."""
    named = hosts_named(names)
    if len(named) != 1:
        return None
    host = named.pop()
    bare = [name for name in names if is_short(name) and not name.startswith("mcp__")]
    if host == "claude-code" and not all(name[0].isupper() and "__" not in name for name in bare):
        return None
    if host not in SPELLING_HOSTS and bare:
        return None
    return host


def resolve(name: str, host: str | None) -> str:
    """The canonical id that a rule's name stands for. A short name of several meanings stays short."""
    if not is_short(name):
        return name
    if host in (None, "kagent") and _KAGENT_AGENT in name:
        namespace, _, agent = name.partition(_KAGENT_AGENT)
        return f"agent/{namespace}/{agent}".replace("_", "-")
    if host == "kagent":
        return name
    if host != "archestra" and (parts := re.fullmatch(r"mcp__(.+?)__(.+)", name)):
        return f"mcp/{parts[1]}/{parts[2]}"
    if host in (None, "archestra") and (parts := re.fullmatch(r"(.+)__(.+)", name)):
        return f"mcp/{parts[1]}/{parts[2]}"
    return f"host/{host}/{name}" if host else name


def reaches(name: str, tool: str, hosts: tuple[str, ...]) -> Answer:
    """Whether a resolved name covers the canonical id `tool`, in a policy written for one of `hosts`."""
    if name == tool:
        return YES
    if name != tool.rpartition("/")[2]:
        return NO
    if tool.startswith("host/"):
        return YES if host_of(tool) else NO
    if tool.startswith("mcp/") and (not hosts or "kagent" in hosts):  # only kagent looks on every server
        return MAYBE if len(hosts) > 1 else YES
    return NO
