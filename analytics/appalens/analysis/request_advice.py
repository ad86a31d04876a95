"""Whether a permission request could be allowed for good, going by its text alone.

A rule is only ever suggested for one exact command, since a pattern such as `git status*` also matches
`git status; rm -rf .`. And only for a command that is known to read or check.
"""

from __future__ import annotations

import re
from enum import StrEnum


class PossibleRule(StrEnum):
    EXACT = "exact"  # it reads or checks, so a rule for this very command could replace the prompt
    UNKNOWN = "unknown"  # a file, a URL, or a command whose effect the text does not show
    NEVER = "never"  # it is chained, expanded by the shell or cut short, or it can destroy or publish


# No quote, variable, wildcard, redirection, separator or line break, nor the mark of a cut or of a secret.
_PLAIN_WORDS = re.compile(r"[A-Za-z0-9_./:=@+,-]+( [A-Za-z0-9_./:=@+,-]+)*")
_READS_OR_CHECKS = re.compile(
    r"""(ls | pwd | wc | git\ (status|diff|log|show|blame)
       | (python3?\ -m\ )?(pytest|mypy|unittest) | ruff\ check | eslint | tsc\ --noEmit
       | (npm|pnpm|yarn|bun)\ (run\ )?(test|lint|typecheck) | cargo\ (test|check|clippy) | go\ (test|vet)
       | make\ (test|check|lint)$
    )(?=\ |$)""",
    re.VERBOSE,
)
# Any other option may write files or start a program, as in `git diff --output=F` or `go test -exec=P`.
_HARMLESS_OPTION = re.compile(
    r"-([alhqsvx]+|n|\d+|-(short|porcelain|stat|cached|staged|oneline|name-only|name-status|quiet|verbose))"
)
_HARMFUL_WORDS = frozenset(
    """rm rmdir unlink shred dd mkfs mv truncate chmod chown kill pkill killall sudo su eval ssh scp rsync
    curl wget push reset clean rebase restore checkout drop delete destroy prune purge publish deploy apply
    uninstall -delete -exec --force --hard""".split()  # noqa: SIM905
)


def possible_rule(tool_kind: str | None, request: str | None) -> PossibleRule | None:
    """None where the request's text was not loaded."""
    if request is None:
        return None
    if tool_kind != "execute_command":
        return PossibleRule.UNKNOWN
    if not _PLAIN_WORDS.fullmatch(request):
        return PossibleRule.NEVER
    if any(word.rpartition("/")[2] in _HARMFUL_WORDS for word in request.split()):
        return PossibleRule.NEVER
    known = _READS_OR_CHECKS.match(request)
    if known and all(map(_is_harmless_argument, request[known.end() :].split())):
        return PossibleRule.EXACT
    return PossibleRule.UNKNOWN


def _is_harmless_argument(word: str) -> bool:
    if word.startswith("-"):
        return bool(_HARMLESS_OPTION.fullmatch(word))
    leaves_project = word.startswith("/") or ".." in word.split("/")
    return not leaves_project
