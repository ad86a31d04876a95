"""The one secret filter: masks passwords, keys and tokens in a text that is about to be shown.

detect-secrets knows the shapes of vendors' tokens. It is made for source files, so the places where a
command line or a URL holds a password are described here. Only the library's patterns are used: its
scanner, which can verify a token over the network, never runs.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib import import_module

MASK = "***"

_VENDOR_DETECTORS = {
    "artifactory": "ArtifactoryDetector",
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "jwt": "JwtTokenDetector",
    "mailchimp": "MailchimpDetector",
    "npm": "NpmDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "twilio": "TwilioKeyDetector",
}

# A closing quote is optional, because a summary may have cut the text short.
_QUOTED = r"""\\"(?:(?!\\").)*(?:\\")? | "(?:[^"\\]|\\.)*"? | \$?'[^']*'?"""
# A shell word: `;` and `&` end it, unless more of a password follows at once.
_WORD = r"""(?: [^\s"'\\;&|] | \\[^"] | [;&|](?=[^\s;&|])(?![\w.-]+=) )+"""
_VALUE = rf"(?P<secret>(?:{_QUOTED})(?:\w{_WORD})? | {_WORD})"
# What stands between two arguments, on a command line or in a JSON list.
_GAP = r"""(?: (?:\s|\\\n)+ | \\?["'],\s* )"""
_SAME_COMMAND = r"(?:[^\n;&|]|\\\n){0,300}?"
_OPTION_START = r"""(?<=[\s"'])"""

# The last word of a name whose value is a secret, as in DB_PASSWORD, --api-key, accessToken or PGPASSWORD.
_SECRET_NAME = r"""(?i:
    pass(?:word|wd|phrase|code) | secret | token | credentials? | (?:api|access|secret|private|account)key
    | (?<![a-z]) (?:pass|pw|creds?|auth|sig|signature|pat|pin|otp|session_?id) | (?:store|key|ssh|db|pg)pass
    | (?<=[_.-]) pwd | (?<=[;\s]) (?-i:[Pp]wd) | (?<=[a-z0-9][_-]) key | (?<=[?&]) key | secret_key_base
    ) (?:[_-]?\d+)?"""

_PLACES = (
    # NAME=value, name: value and "name": "value"
    rf"""{_SECRET_NAME} (?:\\?["'])? (?:[ ]*(?::=|=>|=)[ ]* | :[ ]+ | :(?=\\?["'])) {_VALUE}""",
    # --name value
    rf"(?<![\w-]) --? [\w-]{{0,40}}? {_SECRET_NAME} {_GAP} (?!-) {_VALUE}",
    # aws configure set NAME value, npm config set NAME value, and a line of .netrc
    rf"\b (?:set|setx|setenv|login[ ]\S{{1,80}}) [ ]+ \S{{0,80}}? {_SECRET_NAME} [ ]+ (?!-) {_VALUE}",
    # scheme://user:password@host, a token in the user's place, and such a URL that was cut before its @
    r"""://[^\s:/@"']* : (?!\d+[/?\#]) (?P<secret>[^\s"']{1,300}) @""",
    r"""://(?P<secret>[\w-]{20,}) (?::[^\s/@]*)? @""",
    r"""://[^\s:/@"']+ : (?!\d+\b) (?P<secret>[^\s"']{1,300}) …$""",
    # user:password@tcp(host) and user/password@service, as database clients take them
    r"\w : (?P<secret>[^\s:@]{1,100}) @(?:tcp|unix)\(",
    rf"\b (?:sqlplus|expdp|impdp|rman) \b {_SAME_COMMAND} \w / (?P<secret>[^\s@]+)",
    # HTTP headers
    r"""(?i:authorization|cookie) (?:\\?["'])? [ ]*[:=][ ]* (?:\\?["'])? (?i:(?:bearer|basic|token)[ ]+)?+
        (?P<secret>[^\s"'\\][^\n"'\\]*)""",
    r"\b (?i:bearer) [ ]+ (?P<secret>(?=[a-z]*[^a-z\s])[\w.~+/=-]{8,})",
    rf"""(?i:x-[\w-]{{0,40}}(?:key|token|secret)|private-token|api-?key) : {_VALUE}""",
    # -u user:password
    rf"""{_OPTION_START} (?:-[a-zA-Z]{{0,6}}[uU]|--user|--proxy-user) (?:=|{_GAP})? \\?["']?
        (?!\d+:\d+\b) [\w.@\\-]* [:%] (?!//) {_VALUE}""",
    # Programs that take a password after a short option
    rf"\b (?:mysql\w*|mariadb[\w-]*|7za?|rar|unrar) \b {_SAME_COMMAND} {_OPTION_START} -p {_VALUE}",
    rf"""\b (?:sshpass|mongo\w*|(?:docker|podman|helm|az|oc|cf|skopeo|buildah)[ ](?:registry[ ])?login|cqlsh
        |twine|useradd|usermod|cypher-shell|jf|jfrog) \b
        {_SAME_COMMAND} {_OPTION_START} -p {_GAP}? (?!-) {_VALUE}""",
    rf"\b (?:sqlcmd|bcp|zip|unzip|mosquitto_\w+) \b {_SAME_COMMAND} {_OPTION_START} -P {_GAP}? {_VALUE}",
    rf"\b (?:redis-cli|valkey-cli|https?(?=[ ])) \b {_SAME_COMMAND} {_OPTION_START} -a {_GAP} {_VALUE}",
    rf"\b (?:ldap\w+|security[ ]add-\S+) \b {_SAME_COMMAND} {_OPTION_START} -w {_GAP} {_VALUE}",
    rf"\b openssl \b {_SAME_COMMAND} (?:{_OPTION_START} -k {_GAP} | pass:) {_VALUE}",
    rf"\b (?:htpasswd[ ]-\w*b\w*[ ]\S+[ ]\S+|vault[ ]login) [ ] (?!-) {_VALUE}",
    rf"\b secret[ ]set[ ]\w+[ ] (?:-b|--body) [ =] {_VALUE}",
    # A password that is piped in
    rf"""\b (?:echo|printf) [ ]+ (?:-n[ ]+|['"]?%s(?:\\n)?['"]?[ ]+)? {_VALUE} [ ]* \| {_SAME_COMMAND}
        (?:sudo[ ]-S|passwd|kinit|--password-stdin|--with-token)""",
    # SQL
    rf"\b (?i:identified(?:[ ]with[ ]\w+)?[ ]by|password) [ ]+ (?=\\?['\"]) {_VALUE}",
    # A private key, to its end or to where the text was cut
    r"BEGIN[ A-Z0-9]{1,20}PRIVATE[ ]KEY(?:[ ]BLOCK)?----- (?P<secret>(?s:(?!-----END).)+)",
    # Tokens with a known prefix that the library lacks
    r"""\b (?P<secret>(?:sk|[rs]k_(?:test|live)|whsec|glpat|github_pat|gh[opsur]|hf|pypi|xox[a-z]|xapp)
        [_-] (?=[\w-]{0,40}[0-9A-Z]) [\w-]{12,} | AIza[\w-]{20,})""",
)

_VARIABLE = re.compile(r"""\\?["']? \$ (?:[A-Z_][A-Z0-9_]*|\{\w+\}) \\?["']?""", re.VERBOSE)
_LONG_WORD = re.compile(r"[A-Za-z0-9+]{20,}")
_REST_OF_TOKEN = re.compile(r"[\w+=-]*")


@lru_cache(maxsize=4096)
def mask_secrets(text: str) -> str:
    """`text` with `***` in place of each secret. The result equals `text` exactly if none was found.

    It errs towards masking. A password that nothing around it marks as one cannot be recognised.
    """
    return replace_spans(text, [*_in_known_places(text), *_vendors_tokens(text), *_random_words(text)], MASK)


def replace_spans(text: str, spans: Iterable[tuple[int, int]], mark: str) -> str:
    """`text` with one mark in place of each run of spans that overlap or touch."""
    parts: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not parts:
            parts += [text[position:start], mark]
        position = max(position, end)
    return "".join(parts) + text[position:]


def _in_known_places(text: str) -> Iterator[tuple[int, int]]:
    for pattern in _place_patterns():
        for match in pattern.finditer(text):
            value = match["secret"]
            if value.strip("\\\"'") not in ("", MASK) and not _VARIABLE.fullmatch(value):
                yield match.span("secret")


def _vendors_tokens(text: str) -> Iterator[tuple[int, int]]:
    for pattern in _vendor_patterns():
        for match in pattern.finditer(text):
            yield match.start(), _end_of_token(text, match.end())


def _random_words(text: str) -> Iterator[tuple[int, int]]:
    """Long mixes of both cases and digits. Names in camel case and hexadecimal hashes are not among them."""
    for match in _LONG_WORD.finditer(text):
        word = match.group()
        is_mixed = all(re.search(letters, word) for letters in ("[a-z]", "[A-Z]", "[0-9]"))
        in_syllables = sum(map(len, re.findall("[a-z]{3,}", word)))
        if is_mixed and in_syllables < len(word) / 2:
            yield match.start(), _end_of_token(text, match.end())


def _end_of_token(text: str, position: int) -> int:
    rest = _REST_OF_TOKEN.match(text, position)
    return rest.end() if rest else position


@cache
def _place_patterns() -> list[re.Pattern[str]]:
    return [re.compile(place, re.VERBOSE) for place in _PLACES]


@cache
def _vendor_patterns() -> list[re.Pattern[str]]:
    """Imported on first use, since the library takes a fifth of a second to load."""
    return [
        pattern
        for module, detector in _VENDOR_DETECTORS.items()
        for pattern in getattr(import_module(f"detect_secrets.plugins.{module}"), detector).denylist
    ]
