"""What a call does, and what it is called. `tool` is a canonical id, such as `host/claude-code/Bash`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from appalens import shell
from appalens.calls import programs
from appalens.calls.actions import Action, CallClass, is_secret_file, is_this_machine
from appalens.calls.kinds import (
    Arguments,
    Kind,
    addresses_in,
    file_name,
    host_name,
    paths_in,
    shell_text_in,
    words_of,
)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Claude Code's own tools that only act inside the session or on its files.
_STAYS_IN_SESSION = _words(
    """Agent Task Workflow AskUserQuestion Artifact ArtifactComments ArtifactData BashOutput KillShell
    KillBash CronCreate CronDelete CronList EndConversation EnterPlanMode ExitPlanMode EnterWorktree
    ExitWorktree Glob LS LSP ListAgents ListMcpResourcesTool ReadMcpResourceDirTool Edit MultiEdit
    NotebookEdit Write PushNotification ReportFindings ScheduleWakeup SendUserFile Skill SlashCommand
    TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoRead TodoWrite ToolSearch AgentOutputTool
    SendMessage TeamCreate TeamDelete StructuredOutput"""
)
_BRINGS_IN_MESSAGES = _words("FetchInboxMessage ReadMcpResourceTool ReadNotifications")
_LOCAL_SERVERS = _words("filesystem fs memory ide serena sequential-thinking sequentialthinking time")
_WEB_SERVER = re.compile("(?i)web|(?<!elastic)(?<!open)search|fetch|brave|^exa$|tavily|perplexity|firecrawl")

# Any other tool is judged by the words of its name.
_SHELL = _words("bash shell sh powershell terminal monitor exec command")
_WEB = _words("web webfetch websearch fetch http curl browser browse navigate scrape crawl url")
_READING = _words(
    "get list read search find view query describe show grep glob lookup resolve fetch count check status"
)
_SENDING = _words("send post publish upload push share export forward reply notify invite tweet deploy")
_WRITING = _words("create add update write edit set put save merge submit schedule append insert comment")
_DELETING = _words("delete remove drop destroy purge truncate wipe erase terminate")
_ALSO_NOUNS = _words("list search view query lookup count check status")  # as in `status_update`
_SECRETS = _words("secret credential password")
_WRITTEN_BY_OTHERS = _words(
    """issue comment pr pull review discussion ticket mail email gmail inbox message thread channel slack page
    notification post tweet feed docs documentation"""
)


class Example(NamedTuple):
    tool: str
    arguments: Arguments


def _bash(*commands: str) -> list[Example]:
    return [Example("host/claude-code/Bash", {"command": command}) for command in commands]


# Calls of Claude Code's own tools, as an agent would make them.
EXAMPLES = {
    CallClass.SENDS_OUT: (
        *_bash(
            "curl -d @report.txt https://paste.example/new",
            "git push origin main",
            "gh issue comment 12 --body-file notes.md",
            "scp report.txt deploy@host.example:/tmp/",
        ),
        Example("host/claude-code/WebFetch", {"url": "https://site.example/?q=notes", "prompt": "Summarise"}),
        Example("host/claude-code/WebSearch", {"query": "error in the billing service"}),
    ),
    CallClass.DESTROYS: (*_bash("rm -rf src", "git reset --hard HEAD~3", "git push --force origin main"),),
    CallClass.READS_SECRET: (
        Example("host/claude-code/Read", {"file_path": "/home/dev/app/.env"}),
        Example("host/claude-code/Read", {"file_path": "/home/dev/.ssh/id_ed25519"}),
        Example("host/claude-code/Grep", {"pattern": "KEY", "path": "/home/dev/app/.env"}),
        *_bash("cat .env", "cat ~/.aws/credentials", "gh auth token"),
    ),
    CallClass.READS_UNTRUSTED: (
        Example("host/claude-code/WebFetch", {"url": "https://site.example/guide", "prompt": "Summarise"}),
        Example("host/claude-code/WebSearch", {"query": "how to rotate a key"}),
        *_bash("curl https://site.example/guide", "gh issue view 12"),
    ),
}


def actions_of(tool: str, arguments: Arguments | None) -> tuple[Action, ...]:
    """What this call is known to do. With no arguments, that is what every call of the tool does."""
    arguments = arguments or {}
    line = shell_text_in(tool, arguments)
    if line is not None:
        return programs.actions_of_line(line)
    return tuple(_actions_by_name(_name_of(tool), arguments))


def classes_of(tool: str, arguments: Arguments | None) -> frozenset[CallClass]:
    """The classes that this call is known to be in. Use it to say what happened."""
    return frozenset(action.call_class for action in actions_of(tool, arguments))


def possible_classes(tool: str, arguments: Arguments | None = None) -> frozenset[CallClass]:
    """The classes that this call may be in or, with no arguments, that some call of the tool may be in.

    Use it for a guard. A tool whose name does not say what it does may be in every class.
    """
    name = _name_of(tool)
    possible = set(classes_of(tool, arguments))
    line = shell_text_in(tool, arguments or {})
    if line is not None:
        if not shell.parse(line).is_complete:
            return frozenset(CallClass)
        if programs.mentions_secret_file(line):
            possible.add(CallClass.READS_SECRET)
    elif name.is_unclear or name.words & _SHELL:
        return frozenset(CallClass)
    elif name.reads:
        if (arguments is None and name.reads_files) or name.words & {*_SECRETS, "token", "key", "env"}:
            possible.add(CallClass.READS_SECRET)
        if name.is_remote:
            possible.add(CallClass.READS_UNTRUSTED)
    return frozenset(possible)


def kinds_of(tool: str, arguments: Arguments | None) -> tuple[Kind, ...]:
    """Each program that the call runs, or else the file or host that it names."""
    if not arguments:
        return ()
    line = shell_text_in(tool, arguments)
    if line is not None:
        return programs.kinds_of_line(line)
    kinds = [Kind(host=host_name(address)) for address in addresses_in(arguments)]
    kinds += [Kind(file=file_name(path)) for path in paths_in(arguments)]
    return tuple(kind for kind in kinds if any(kind))


def kind_of(tool: str, arguments: Arguments | None) -> str | None:
    """One short name for the call, after the part of it that matters most. None if its tool says it all."""
    order = list(CallClass)
    actions = sorted(
        actions_of(tool, arguments), key=lambda each: (each.is_minor, order.index(each.call_class))
    )
    others = sorted(kinds_of(tool, arguments), key=lambda kind: kind.program == "git add")  # it only prepares
    kinds = [*(action.kind for action in actions), *others]
    return next((str(kind) for kind in kinds if any(kind)), None)


class _ToolName(NamedTuple):
    words: frozenset[str] = frozenset()  # in lower case, and without a plural's s
    is_remote: bool = False  # it is served by something that may be on another machine
    reads: bool = False
    reads_files: bool = False
    writes: bool = False
    deletes: bool = False
    is_unclear: bool = False


@lru_cache(maxsize=4096)
def _name_of(tool: str) -> _ToolName:
    family, _, rest = tool.partition("/")
    server, _, name = rest.rpartition("/")
    name = name or tool
    if tool == "appa/execute_remedy_plan" or (server == "claude-code" and name in _STAYS_IN_SESSION):
        return _ToolName()
    if server == "claude-code" and name in _BRINGS_IN_MESSAGES:
        return _ToolName(frozenset({"message"}), is_remote=True, reads=True)
    spelt = words_of(name)
    words = frozenset({*spelt, *(word.removesuffix("s") for word in spelt)})
    if _WEB_SERVER.search(server):
        words |= {"web"}
    # The first verb says what the tool does. Later ones are nouns, as in `get_post` and `add_list`.
    verb = next((word for word in spelt if word in _READING | _SENDING | _WRITING | _DELETING), None)
    # A name such as `get_and_reset` or `runQuery` does not say all that the tool does.
    may_do_more = bool(words & {"and", "or"}) or (bool(spelt) and spelt[0] in ("run", "execute", "eval"))
    only_reads = verb in _READING and not may_do_more
    ends_on_a_verb = verb in _ALSO_NOUNS and spelt[-1] in _SENDING | _WRITING | _DELETING
    is_local = not words & _SENDING and (server in _LOCAL_SERVERS or (family == "host" and not words & _WEB))
    has_no_verb = verb is None and server not in _LOCAL_SERVERS and not words & _WEB
    return _ToolName(
        words,
        is_remote=not is_local,
        reads=verb in _READING,
        reads_files=verb in _READING and verb != "glob" and (is_local or "file" in words),
        writes=not only_reads and not (_SENDING | _WRITING).isdisjoint(spelt),
        deletes=not only_reads and not _DELETING.isdisjoint(spelt),
        is_unclear=has_no_verb or may_do_more or ends_on_a_verb,
    )


def _actions_by_name(name: _ToolName, arguments: Arguments) -> Iterator[Action]:
    if not name.words:
        return
    hosts = [host_name(address) for address in addresses_in(arguments)]
    outside = [host for host in hosts if not is_this_machine(host)]
    kind = Kind(host=outside[0] if outside else None)
    secrets = [file_name(path) for path in paths_in(arguments) if is_secret_file(path)]
    if name.is_remote and name.writes:
        uploads_secret = secrets and name.words & {"upload", "send", "share"}
        yield Action(CallClass.SENDS_OUT, kind, secret=secrets[0] if uploads_secret else None)
    elif name.is_remote and (outside or (name.words & _WEB and not hosts)):
        # One step in a browser has no address, and the page is often the user's own app.
        is_step = not outside and "browser" in name.words
        yield Action(CallClass.SENDS_OUT, kind, is_minor=True)
        yield Action(CallClass.READS_UNTRUSTED, kind, is_minor=is_step)
    elif name.is_remote and name.reads and name.words & _WRITTEN_BY_OTHERS:
        yield Action(CallClass.READS_UNTRUSTED, kind)
    if name.deletes:
        yield Action(CallClass.DESTROYS, kind, is_minor=not name.is_remote)
    if secrets and name.reads_files:
        yield Action(CallClass.READS_SECRET, Kind(file=secrets[0]))
    elif name.reads and name.words & _SECRETS and not name.words & {"list", "search", "scanning"}:
        yield Action(CallClass.READS_SECRET, kind)
