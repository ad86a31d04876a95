"""What a field's name says about its value, so that redaction can hide text and leave the figures true."""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import lru_cache


class FieldRole(Enum):
    TEXT = auto()  # anything else
    NAME = auto()  # records are joined or grouped by it, so two values must stay two
    WORD = auto()  # from the producer's fixed vocabulary
    FIGURE = auto()


# By the last word of a field's name, the same for every producer.
_LAST_WORDS = {
    FieldRole.NAME: """agent branch conversation digest dir env environment file folder hash head id ids model
        name offer offers parent path refines root run service skill tool tools trajectory version worker
        workers workflow""",
    FieldRole.WORD: """action category class component decision direction engine error event failure gaps
        gate kind level method narrowing operation outcome phase reason reused role severity source stage
        state status type verdict""",
    FieldRole.FIGURE: """attempt bytes calls confidence count depth duration index iteration iterations length
        loops ms ns remaining s score seconds seq time tokens total usd used""",
}
_ROLES = {word: role for role, words in _LAST_WORDS.items() for word in words.split()}

_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:?\d\d)?")
_WORDS = re.compile(
    r"""[a-z_.]{1,40} | session/[a-z_]+ | \{("[a-z_]+"(,\ )?)*\} | [A-Z]+_(ERROR|DENIED|TIMEOUT)""",
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def role(field: str) -> FieldRole:
    words = re.findall(r"[a-z]+|[A-Z][a-z]+|[A-Z]+", field)
    if words[-2:] == ["event", "name"]:
        return FieldRole.WORD
    return _ROLES.get(words[-1].lower(), FieldRole.TEXT) if words else FieldRole.TEXT


def is_fixed(field: str, value: str) -> bool:
    """Whether this is a time, count or outcome that the producer wrote, with no room for a secret."""
    shape = {FieldRole.WORD: _WORDS, FieldRole.FIGURE: _NUMBER}.get(role(field), _TIME)
    return bool(shape.fullmatch(value) or _TIME.fullmatch(value))


@lru_cache(maxsize=4096)
def is_field_name(key: str) -> bool:
    """Whether a key looks chosen by a programmer, unlike an address or a token that is used as a key."""
    plain = re.fullmatch(r"[A-Za-z_][\w.]*", key, re.ASCII) and not re.search(r"[A-Z]{3}", key)
    return bool(plain) and sum(map(str.isdigit, key)) <= 3
