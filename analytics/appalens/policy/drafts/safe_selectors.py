"""The selectors that say where a call goes, and that are safe to write into a policy.

A star is weak on shell text, in a path and in a host, so the only one written here follows a site's slash.
Arguments can hold secrets, so only those that name a place are quoted, and only if made of plain words.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from appalens.policy.model.arguments import words_of
from appalens.policy.model.selectors import Selector

# The last word of an argument's name, before any "id" or "name".
_ADDRESSES = frozenset({"url", "uri", "link", "href", "endpoint"})
_PLACES = frozenset(
    {
        *("owner", "org", "organization", "repo", "repository", "project", "package", "library"),
        *("channel", "room", "team", "to", "cc", "bcc", "recipient", "mailbox", "calendar"),
        *("space", "workspace", "database", "table", "bucket", "host", "domain", "site"),
        *("path", "file", "folder", "directory"),
    }
)
_SECRET_WORDS = re.compile(
    r"secret|token|passw|pwd|credential|key|auth(?!or)|private|hook|session|\.env", re.I
)
_PLAIN_WORD = re.compile(r"[A-Za-z]?[a-z]{0,15}\d{0,4}|[A-Z]{1,8}|(?:[A-Z][a-z]{2,15}){2,4}")
_QUOTABLE = re.compile(r"[\w#@./:+-]{1,100}", re.ASCII)
_URL = re.compile(r"https://(?P<site>[a-z0-9.-]+(?::\d+)?)(?P<rest>/.*)?", re.DOTALL)
# Anyone can publish on these, so a whole one is never a place.
_OPEN_SITES = re.compile(
    r"^(forums?|community|discuss|discourse|answers|paste|gist)\."
    r"|(^|\.)(github\.com|githubusercontent\.com|gitlab\.com|bitbucket\.org|stackoverflow\.com"
    r"|stackexchange\.com|reddit\.com|wikipedia\.org|medium\.com|pastebin\.com|x\.com|twitter\.com"
    r"|google\.com|googleapis\.com|amazonaws\.com|dropbox\.com|archive\.org|docs\.rs|pkg\.go\.dev)(:\d+)?$"
)


def places_of(arguments: Mapping[str, Any]) -> list[Selector]:
    """The selectors that match this call on all the arguments that name a place, narrowest first."""
    exact, wide = [], []
    for name, value in sorted(arguments.items()):
        kind = next((word for word in reversed(words_of(name)) if word not in ("id", "name")), None)
        if kind not in _ADDRESSES | _PLACES:
            continue
        if not (isinstance(value, str) and name.isidentifier() and name.isascii()):
            return []
        is_address = kind in _ADDRESSES or "://" in value
        literal = value if _is_plain(value) and (not is_address or _URL.fullmatch(value)) else None
        exact.append((name, literal))
        wide.append((name, _site(value) if is_address else literal))
    found = []
    for clauses in (exact, wide):
        usable = tuple((name, pattern) for name, pattern in clauses if pattern)
        if usable and len(usable) == len(clauses):
            found.append(Selector(usable))
    return list(dict.fromkeys(found))


def near_miss(selector: Selector) -> Selector:
    """A place whose name begins like this one's, and that it must not match."""
    (name, pattern), *others = selector.clauses
    return Selector(((name, f"{pattern.removesuffix('/*')}.other.example"), *others))


def _site(url: str) -> str | None:
    parts = _URL.fullmatch(url)
    if not (parts and parts["rest"] and _is_plain(parts["site"])) or _OPEN_SITES.search(parts["site"]):
        return None
    return f"https://{parts['site']}/*"


def _is_plain(value: str) -> bool:
    """Whether it needs no escape, stays where it points, and has nothing that looks like a secret."""
    if not _QUOTABLE.fullmatch(value) or ".." in value or re.search(":.*@", value):
        return False
    words = re.findall("[A-Za-z0-9]+", value)
    return not _SECRET_WORDS.search(value) and all(map(_PLAIN_WORD.fullmatch, words))
