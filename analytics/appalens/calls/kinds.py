"""The kind of a call: a short name, such as `git push`, `.env.example` or `docs.python.org`.

A kind is never a whole command, path or address, and every part of it has been through the secret filter.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from appalens.ingest.privacy.secrets import mask_secrets
from appalens.shell import Command

Arguments = Mapping[str, Any]

LONGEST_NAME = 60

# Only these programs are named with their subcommands. The second word of any other could be private.
_SUBCOMMAND_WORDS = {
    **dict.fromkeys(
        """git npm pnpm yarn bun deno pip pip3 pipx uv poetry conda cargo rustup go mix gem bundle composer
        make just mvn gradle gradlew dotnet swift flutter brew apt apt-get dnf yum docker podman
        docker-compose kubectl helm terraform tofu pulumi systemctl launchctl tmux twine vercel netlify
        wrangler fly flyctl firebase heroku supabase prisma hg svn jj rclone gsutil op security""".split(),  # noqa: SIM905
        1,
    ),
    **dict.fromkeys(("gh", "glab", "aws", "gcloud", "az", "vault", "databricks"), 2),
}
# Options that take a value and may stand before the subcommand, as in `git -C dir push`.
_LEADING_OPTIONS = frozenset(
    """-C -c -R -n -f -H -L -t --git-dir --work-tree --repo --namespace --context --kubeconfig --prefix --dir
    --cwd --filter --profile --region --project --directory --file --host --endpoint-url --output""".split()  # noqa: SIM905
)
_PROGRAM = re.compile(r"[\w.+@\[-]+")
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9]{0,19}(?:[.:_-][a-z]{1,20}){0,3}")
_HOST = re.compile(r"[\w*.:-]+")
_SHELL_TOOL = re.compile(r"(?i)bash|shell|terminal|monitor|exec|command|^sh$|^run$")
_FILE_ARGUMENTS = ("file_path", "filePath", "notebook_path", "path", "filename", "file")
_ADDRESS_ARGUMENTS = ("url", "uri", "urls")


class Kind(NamedTuple):
    """Any part may be missing. A shell command has a file only where it reads a secret one."""

    program: str | None = None  # with its subcommand
    file: str | None = None  # without its folder
    host: str | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, (self.program, self.file or self.host)))


def words_of(name: str) -> list[str]:
    """The words of a name in snake, kebab or camel case, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def subcommand_of(command: Command) -> tuple[str, ...]:
    """`("push",)` for `git -C dir push origin`. Empty for a program that is not known to have subcommands."""
    wanted = _SUBCOMMAND_WORDS.get(command.program, 0)
    found: list[str] = []
    words = iter(command.arguments)
    for word in words:
        if len(found) == wanted or found == ["api"]:
            break
        if word in _LEADING_OPTIONS:
            next(words, None)
        elif _SUBCOMMAND.fullmatch(word):
            found.append(word)
        elif not word.startswith(("-", "+")):
            break
    return tuple(found)


def without_leading_options(command: Command) -> tuple[str, ...]:
    """`("push", "origin")` for `git -C dir push origin`."""
    arguments = command.arguments
    while command.program in _SUBCOMMAND_WORDS and arguments and arguments[0].startswith(("-", "+")):
        arguments = arguments[2:] if arguments[0] in _LEADING_OPTIONS else arguments[1:]
    return arguments


def program_name(command: Command) -> str | None:
    if not _PROGRAM.fullmatch(command.program):
        return None
    return _safe_to_show(" ".join((command.program, *subcommand_of(command))))


def file_name(path: str) -> str | None:
    return _safe_to_show(re.split(r"[/\\]", path.rstrip("/\\"))[-1])


def host_name(address: str) -> str | None:
    """The host of a URL, with or without its scheme."""
    if "://" not in address:
        address = f"https://{address}"
    if "@" in address:  # a password with a slash in it would be taken for the host
        address = mask_secrets(address)
    try:
        authority = urlsplit(address).netloc.rpartition("@")[2]
        # The filter comes first because it knows tokens by their case, which `hostname` drops.
        host = urlsplit(f"//{mask_secrets(authority)}").hostname
    except ValueError:
        return None
    return _safe_to_show(host) if host and _HOST.fullmatch(host) else None


def shell_text_in(tool: str, arguments: Arguments) -> str | None:
    """The shell text that this call runs, if its tool is a shell."""
    name = tool.rpartition("/")[2]
    if name == "SlashCommand" or not _SHELL_TOOL.search(name):
        return None
    command = arguments.get("command") or arguments.get("cmd")
    if isinstance(command, list):  # a program and its arguments, as Codex sends them
        return shlex.join(map(str, command))
    return command if isinstance(command, str) else None


def paths_in(arguments: Arguments) -> list[str]:
    return _texts_under(arguments, (*_FILE_ARGUMENTS, "paths"))


def addresses_in(arguments: Arguments) -> list[str]:
    texts = _texts_under(arguments, _ADDRESS_ARGUMENTS)
    return [text for text in texts if "://" not in text or text.lower().startswith(("http", "ftp", "ws"))]


def _texts_under(arguments: Arguments, names: tuple[str, ...]) -> list[str]:
    texts = []
    for name in names:
        value = arguments.get(name)
        if value:
            texts += [
                text for text in (value if isinstance(value, list) else [value]) if isinstance(text, str)
            ]
    return texts


def _safe_to_show(name: str) -> str | None:
    masked = mask_secrets(name)
    if len(masked) > LONGEST_NAME:
        return masked[: LONGEST_NAME - 1] + "…"
    return masked or None
