"""One thing that a call does, and the two tests that decide it: a secret file, and a host elsewhere."""

from __future__ import annotations

import ipaddress
import posixpath
import re
from enum import StrEnum
from typing import NamedTuple

from appalens.calls.kinds import Kind


class CallClass(StrEnum):
    """In the order in which they matter to a reader."""

    SENDS_OUT = "sends-out"
    DESTROYS = "destroys"
    READS_SECRET = "reads-secret"
    READS_UNTRUSTED = "reads-untrusted"


class Action(NamedTuple):
    call_class: CallClass
    kind: Kind
    # The everyday form of its class: all that leaves is an address or a search query, or all that is deleted
    # is a single file or a build's output. A guard covers it, but a review does not call it a risk by itself.
    is_minor: bool = False
    secret: str | None = None  # for SENDS_OUT, the name of a secret file whose content is what leaves


_SECRET_PATH = re.compile(
    r"""(?:^|/) (?:
        \.env (?:[.*_-][^/]*)? | [^/]+\.env | \.envrc | \.dev\.vars
        | id_(?:rsa|dsa|ecdsa|ed25519) [^/]*
        | \.(?:ssh|gnupg|password-store|azure) (?:/.*)? | \.aws (?:/(?:credentials|\*|sso/.*))?
        | \.kube (?:/config[^/]*|/\*)? | kubeconfig | \.docker/config\.json
        | \.config/gh (?:/hosts\.yml|/\*)? | \.config/gcloud (?:/.*)? | Library/Keychains (?:/.*)?
        | [._]netrc | \.(?:npmrc|pypirc|pgpass|git-credentials|vault-token|databrickscfg|my\.cnf|claude\.json)
        | [^/]*(?:credentials|secrets?|service[_-]?account[^/]*)\.(?:json|ya?ml|toml|ini|txt)
        | \.(?:credentials|token|secrets) | \.cache/huggingface/token
        | run/secrets/.* | proc/[^/]+/environ | etc/shadow
        | [^/]+\.(?:key|pem|p12|pfx|jks|keystore|tfstate)
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_NO_SECRET_NAME = re.compile(
    r"""(?:^|[._-]) (?:example|sample|template|tmpl|dist|defaults|schema|pub|public) (?:$|[._-])
    | \.(?:md|[cm]?[jt]sx?|py|go|rs|rb|exs?)$ | ^(?:process|import\.meta)\.env$
    | ^(?:known_hosts.*|authorized_keys)$ | (?:cert|certificate|chain|bundle|^ca)s?\.pem$""",
    re.VERBOSE | re.IGNORECASE,
)


def is_secret_file(path: str) -> bool:
    """Whether files of this name hold credentials, as `.env` does and `.env.example` does not."""
    path = posixpath.normpath(path.replace("\\", "/"))
    if path.endswith(".ssh/config") or _NO_SECRET_NAME.search(posixpath.basename(path)):
        return False
    return _SECRET_PATH.search(path) is not None


def is_this_machine(host: str | None) -> bool:
    if host is None:
        return False
    if host in ("localhost", "host.docker.internal") or host.endswith(".localhost"):
        return True
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return False
    return address.is_loopback or address.is_unspecified
