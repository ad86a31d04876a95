r"""The commands that a line of shell runs, parsed with tree-sitter's grammar of Bash.

    >>> [command.text for command in parse("cd app && A=1 /usr/bin/git 'push' > log").commands]
    ['cd app', 'git push']

Nothing is expanded or run. A variable, a glob or an alias stays as it was written, and what a script file or
another language's interpreter does is out of reach. So is a command that is put together while the line runs.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, pairwise, takewhile
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser, Query, QueryCursor


class Redirection(NamedTuple):
    operator: str  # such as ">", ">>", "<" or "<<", without the number of a file descriptor
    target: str  # a file's name; for "<<" and "<<<", the text that the command reads


@dataclass(frozen=True, slots=True)
class Command:
    """One simple command."""

    words: tuple[str, ...]  # without quotes and leading `VAR=x`; empty for a bare redirection, as in `$(<f)`
    redirections: tuple[Redirection, ...] = ()
    is_wrapper: bool = False  # it starts other commands, as `sudo` does, and those are listed after it
    pipeline: int = 0  # commands that pass data by a pipe or a substitution share this number

    @property
    def program(self) -> str:
        """The program's name, without its folder."""
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.words[1:]

    @property
    def text(self) -> str:
        """The program and its arguments, with one space between words."""
        return " ".join((self.program, *self.arguments))


class Script(NamedTuple):
    commands: tuple[Command, ...]  # in the order in which they are written
    is_complete: bool  # False where some of the text could not be parsed, so a command may be missing


class Wrapper(NamedTuple):
    """How to find the command among a wrapper's arguments."""

    options_with_value: str = ""  # separated by spaces
    operands: int = 0  # how many words that are not options come before the command


WRAPPERS = {
    "sudo": Wrapper("-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir"),
    "doas": Wrapper("-u -C"),
    "env": Wrapper("-u -C -P --unset --chdir"),
    "time": Wrapper("-f -o --format --output"),
    "timeout": Wrapper("-s -k --signal --kill-after", operands=1),
    "gtimeout": Wrapper("-s -k --signal --kill-after", operands=1),
    "xargs": Wrapper("-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs"),
    "nice": Wrapper("-n --adjustment"),
    "ionice": Wrapper("-c -n"),
    "stdbuf": Wrapper("-i -o -e"),
    "flock": Wrapper("-w -E --timeout", operands=1),
    "watch": Wrapper("-n --interval"),
    "exec": Wrapper("-a"),
    "caffeinate": Wrapper("-t -w"),
    "command": Wrapper(),
    "builtin": Wrapper(),
    "coproc": Wrapper(),
    "nohup": Wrapper(),
    "setsid": Wrapper(),
    "busybox": Wrapper(),
    "npx": Wrapper("-p --package"),
    "bunx": Wrapper("-p --package"),
    "uvx": Wrapper("-p --python --from --with"),
    "uv run": Wrapper("-p --python --with --extra --group --project --directory --package --env-file"),
    "poetry run": Wrapper(),
    "pipenv run": Wrapper(),
    "bundle exec": Wrapper(),
    "pnpm exec": Wrapper(),
    "pnpm dlx": Wrapper(),
    "direnv exec": Wrapper(operands=1),
}
SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash", "fish"})
MAX_NESTING = 16  # of wrappers and of scripts inside scripts

_BASH = Language(tree_sitter_bash.language())
_ON_ONE_LINE = Query(
    _BASH, "[(command) (declaration_command) (unset_command) (file_redirect) (redirected_statement)] @node"
)
_LINE_END = re.compile(rb"(?<!\\)(?<!\\\r)\n")
_COMMAND_NODES = frozenset({"command", "declaration_command", "unset_command"})
_REDIRECT_NODES = frozenset({"file_redirect", "heredoc_redirect", "herestring_redirect"})
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_SCRIPT_OPTION = re.compile(r"-[a-zA-Z]*c[a-zA-Z]*")
_ESCAPE = re.compile(r"\\(?:\n|(.))")
_ESCAPE_IN_DOUBLE_QUOTES = re.compile(r'\\(?:\n|([$`"\\]))')


@lru_cache(maxsize=8192)
def parse(text: str) -> Script:
    """Every command that `text` may run, whichever way its conditions turn out."""
    reader = _Reader()
    reader.read_script(text, pipeline=None, depth=0)
    return Script(tuple(reader.commands), reader.is_complete)


class _Reader:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.is_complete = True
        self.pipeline_numbers = count()

    def read_script(self, text: str, pipeline: int | None, depth: int) -> None:
        root = _tree(text.encode(errors="replace"))
        if root.has_error:
            self.is_complete = False
        # A stack and no recursion, since a long chain of `&&` is a deep tree.
        waiting: list[tuple[Node, int | None, tuple[Node, ...]]] = [(root, pipeline, ())]
        while waiting:
            node, pipeline, redirects = waiting.pop()
            is_command = node.type in _COMMAND_NODES
            if pipeline is None and (is_command or _starts_pipeline(node)):
                pipeline = next(self.pipeline_numbers)
            own = tuple(child for child in node.named_children if child.type in _REDIRECT_NODES)
            if is_command:
                self.add(_words(node, redirects), _redirections(own + redirects), pipeline or 0, depth)
            elif own and node.type != "heredoc_redirect" and node.child_by_field_name("body") is None:
                self.add((), _redirections(own), pipeline or 0, depth)
            if node.type == "heredoc_redirect":
                self.read_here_document(node, pipeline, depth)
            for child in reversed(node.named_children):
                if child.child_count and child.type != "heredoc_body":
                    waiting.append((child, pipeline, _redirects_for(child, node, own + redirects)))

    def read_here_document(self, redirect: Node, pipeline: int | None, depth: int) -> None:
        """Unless its delimiter is quoted, substitutions in it run. The grammar finds only some of them."""
        parts = {child.type: _source(child) for child in redirect.named_children}
        body = parts.get("heredoc_body", "")
        if re.search(r"""['"\\]""", parts.get("heredoc_start", "")) or not re.search(r"`|\$\(", body):
            return
        if depth >= MAX_NESTING:
            self.is_complete = False
        else:
            self.read_script('text="' + body.replace('"', "'") + '"', pipeline, depth + 1)

    def add(
        self, words: Sequence[str], redirections: tuple[Redirection, ...], pipeline: int, depth: int
    ) -> None:
        command = Command(tuple(words), redirections, pipeline=pipeline)
        wrapped = list(_wrapped_commands(command))
        script = _wrapped_script(command)
        self.commands.append(Command(command.words, redirections, bool(wrapped or script), pipeline))
        if depth >= MAX_NESTING and (wrapped or script):
            self.is_complete = False
            return
        for inner in wrapped:
            self.add(inner, redirections, pipeline, depth + 1)
        if script:
            self.read_script(script, pipeline, depth + 1)


def _tree(source: bytes) -> Node:
    """The grammar has two faults with line ends, which are mended in the text before it is parsed again.

    It can take a line for more words of the command before it, as in `a | b | c`, newline, `d > file`. And it
    splits a word that a backslash continues on the next line.
    """
    root = Parser(_BASH).parse(source).root_node
    for _ in range(MAX_NESTING):
        edits = sorted(set(_line_end_edits(root, source)), reverse=True) if b"\n" in source else []
        if not edits:
            break
        for start, end, replacement in edits:
            source = source[:start] + replacement + source[end:]
        root = Parser(_BASH).parse(source).root_node
    return root


def _line_end_edits(root: Node, source: bytes) -> Iterator[tuple[int, int, bytes]]:
    for node in QueryCursor(_ON_ONE_LINE).captures(root).get("node", []):
        for word, following in pairwise(child for child in node.children if child.type != "comment"):
            gap = source[word.end_byte : following.start_byte]
            if gap == b"\\\n":
                yield word.end_byte, following.start_byte, b""
            elif _LINE_END.search(gap) or source.startswith(b"\n", following.start_byte):
                yield word.end_byte, word.end_byte, b";"


def _starts_pipeline(node: Node) -> bool:
    if node.type == "redirected_statement":
        body = node.child_by_field_name("body")
        return body is None or body.type != "list"
    return node.type == "pipeline"


def _redirects_for(child: Node, parent: Node, redirects: tuple[Node, ...]) -> tuple[Node, ...]:
    """Which of the redirections that apply to `parent` also apply to `child`."""
    if not redirects or parent.type in _COMMAND_NODES or parent.type in _REDIRECT_NODES:
        return ()
    if child.type in _REDIRECT_NODES:
        return ()
    # The grammar hangs the redirection of `a && b > f` on the whole list, while the shell gives it to `b`.
    if parent.type in ("list", "pipeline") and child.end_byte != parent.end_byte:
        return tuple(redirect for redirect in redirects if not _directly_follows(redirect, parent))
    return redirects


def _directly_follows(redirect: Node, statement: Node) -> bool:
    """Whether `redirect` is written after `statement` itself, and not after a loop or group around it."""
    body = redirect.parent.child_by_field_name("body") if redirect.parent else None
    return body is not None and body.end_byte == statement.end_byte


def _words(command: Node, redirects: tuple[Node, ...]) -> list[str]:
    nodes = [child for child in command.children if child.type not in _REDIRECT_NODES]
    if command.type == "command":
        nodes = [node for node in nodes if node.type != "variable_assignment"]
    for redirect in redirects:
        # In `git > log push`, the grammar takes `push` for a part of the redirection.
        if _directly_follows(redirect, command):
            nodes += redirect.children_by_field_name("destination")[1:]
            nodes += redirect.children_by_field_name("argument")
    return [_unquoted(node) for node in nodes if not node.is_missing]


def _redirections(nodes: Sequence[Node]) -> tuple[Redirection, ...]:
    found: list[Redirection] = []
    for node in nodes:
        if node.type == "heredoc_redirect":
            body = "".join(_source(child) for child in node.children if child.type == "heredoc_body")
            found.append(Redirection("<<", body))
            found += _redirections(node.children_by_field_name("redirect"))
            continue
        operators = [child.type for child in node.children if not child.is_named]
        targets = [child for child in node.named_children if child.type != "file_descriptor"]
        if operators and targets:
            found.append(Redirection(operators[0], _unquoted(targets[0])))
    return tuple(found)


def _source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _unquoted(node: Node) -> str:
    """The word that the shell makes of `node`, with expansions left as they are written."""
    if node.type in ("command_name", "concatenation", "variable_assignment"):
        return "".join(_unquoted(child) for child in node.children)
    source = _source(node)
    if node.type == "word":
        return _ESCAPE.sub(r"\1", source) if "\\" in source else source
    if node.type == "raw_string":
        return source[1:-1]
    if node.type == "string":
        return _ESCAPE_IN_DOUBLE_QUOTES.sub(r"\1", source[1:].removesuffix('"'))
    if node.type == "ansi_c_string":
        return re.sub(r"\\(x[0-9a-fA-F]{2}|[0-3]?[0-7]{1,2}|[abfnrtv\\'\"])", _c_escape, source[2:-1])
    return source


def _c_escape(match: re.Match[str]) -> str:
    return codecs.decode(match[0], "unicode_escape")


def _wrapped_commands(command: Command) -> Iterator[tuple[str, ...]]:
    """The commands among the arguments of `command`, as in `sudo rm x` and `find -exec rm {} +`."""
    arguments = command.arguments
    if command.program == "find":
        for position, word in enumerate(arguments[:-1]):
            if word in ("-exec", "-execdir", "-ok", "-okdir"):
                yield tuple(takewhile(lambda word: word not in (";", "+"), arguments[position + 1 :]))
        return
    wrapper = WRAPPERS.get(command.program)
    if wrapper is None and arguments:
        wrapper = WRAPPERS.get(f"{command.program} {arguments[0]}")
        arguments = arguments[1:]
    only_looks_up = command.program == "command" and arguments[:1] in (("-v",), ("-V",))
    if wrapper is None or only_looks_up:
        return
    inner = _after_options(arguments, wrapper)
    if inner and not _is_shell_text(inner[0]):
        yield inner


def _is_shell_text(word: str) -> bool:
    """Whether a word that stands where a program's name should is a whole command, and not a path."""
    return " " in word and not word.startswith("/")


def _after_options(arguments: tuple[str, ...], wrapper: Wrapper) -> tuple[str, ...]:
    operands = wrapper.operands
    position = 0
    while position < len(arguments):
        word = arguments[position]
        if _takes_value(word, wrapper):
            position += 1
        elif not word.startswith("-") and word not in ("{", "!") and not _ASSIGNMENT.match(word):
            if operands == 0:
                break
            operands -= 1
        position += 1
    return arguments[position:]


def _takes_value(word: str, wrapper: Wrapper) -> bool:
    """Whether the next word is this option's value: after `-u` and `-Eu`, but not after `-uroot`."""
    options = wrapper.options_with_value.split()
    if word.startswith("--") or not word.startswith("-"):
        return word in options
    for position, letter in enumerate(word[1:], start=2):
        if f"-{letter}" in options:
            return position == len(word)
    return False


def _wrapped_script(command: Command) -> str | None:
    """The shell text that `command` runs, as in `bash -c 'git push'`, `eval` and `bash <<EOF`."""
    arguments = command.arguments
    if command.program == "eval":
        return " ".join(arguments)
    if command.program == "trap":
        return next((word for word in arguments[:-1] if not word.startswith("-")), None)
    if command.program in WRAPPERS:  # as in `watch 'git push'` and `env -S 'git push'`
        inner = _after_options(arguments, WRAPPERS[command.program])
        return " ".join(inner) if inner and _is_shell_text(inner[0]) else None
    if command.program not in SHELLS and command.program != "su":
        return None
    for position, word in enumerate(arguments):
        if _SCRIPT_OPTION.fullmatch(word):
            return next((word for word in arguments[position + 1 :] if not word.startswith("-")), None)
    if "-s" in arguments or not _after_options(arguments, Wrapper("-o -O")):
        for operator, text in command.redirections:
            if operator in ("<<", "<<<"):
                return text
    return None
