"""What the commands of a shell line do, by the programs that they run."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from appalens import shell
from appalens.calls.actions import Action, CallClass, is_secret_file, is_this_machine
from appalens.calls.kinds import Kind, file_name, host_name, program_name, subcommand_of
from appalens.shell import Command

# These patterns are matched against the start of a program, its subcommand, and then all its arguments.
_PUBLISHES = re.compile(
    r"""(?: git\ (?:push|send-email) | (?:hg|docker|podman|helm|gem)\ push | svn\ (?:commit|ci)
    | (?:npm|pnpm|yarn|bun|cargo|poetry|uv)\ publish | twine\ upload | mvn\ deploy | mix\ hex\.publish
    | (?:gh|glab)\ \w+\ (?:create|comment|note|edit|update|review|merge|upload|set|close|reopen|run)
    | (?:gh|glab)\ api\ (?!.*\ (?:-X\ ?|--method[ =])GET\b) (?!.*\bgraphql\ (?!.*mutation))
        (?:.*\ )? (?:-X\ ?\w+|--method\S*|-[fF]|--field|--raw-field|--input)
    | (?:aws\ s3|gsutil|gcloud\ storage)\ (?:cp|sync|mv|rsync)\ .*\ (?:s3|gs)://\S*(?=(?:\ -.*)?$)
    | aws\ (?:s3api\ put-object|sns\ publish|ses\ send-email)
    | rclone\ (?:copy|copyto|sync|move)\ .*\ [\w-]+:\S*(?=(?:\ -.*)?$)
    | (?:vercel|netlify|wrangler|fly|flyctl|firebase)\ deploy
    | mail | mailx | sendmail | mutt | msmtp ) (?:\ |$)""",
    re.VERBOSE | re.DOTALL,
)
_READS_WHAT_OTHERS_WROTE = re.compile(
    r"(?:gh|glab) (?:(?:issue|pr|mr|gist|repo|release) (?:view|list|diff)|search|api)(?: |$)"
)
_PRINTS_A_SECRET = re.compile(
    r"""(?: env$ | printenv$ | printenv\ \w*(?:TOKEN|SECRET|PASSWORD|KEY)\w* | gh\ auth\ token
    | gcloud\ auth\ print-\S+ | gcloud\ secrets\ versions.*\ access | az\ account\ get-access-token
    | aws\ (?:secretsmanager\ get-secret-value|configure\ export-credentials) | aws\ ssm\ .*--with-decryption
    | kubectl\ get\ (?:.*\ )?secrets?\b.*\ (?:-o|--output)\S* | vault\ (?:kv\ get|read) | op\ read
    | pass\ show | security\ find-\w+-password
    | databricks\ (?:auth\ token|secrets\ get-secret) ) (?:\ |$)""",
    re.VERBOSE,
)
_DESTROYS = re.compile(
    r"""(?: shred | wipefs | mkfs\S* | dropdb | dd\ (?:.*\ )?of=(?!/dev/null)\S+ | find\ .*\ -delete
    | git\ reset\ .*\ --hard | git\ clean\ .*\ (?:-[a-z]*f[a-z]*|--force) | git\ stash\ .*\ clear
    | git\ push\ .*\ (?:-f|-d|--force\S*|--delete|--mirror|[+:]\S+) | git\ branch\ .*\ -D | git\ filter-\w+
    | (?:terraform|tofu|pulumi)\ destroy | kubectl\ delete | helm\ (?:uninstall|delete)
    | (?:docker|podman|docker-compose)\ .*\ (?:prune|volume\ rm|down\ (?:.*\ )?(?:-v|--volumes))
    | gh\ \w+\ delete | (?:gh|glab)\ api\ .*DELETE | aws\ s3\ r[mb] | aws\ \w+\ (?:delete|terminate)-\S+
    | gsutil\ r[mb] | (?:gcloud|az)\ .*\ delete | redis-cli\ (?:.*\ )?(?i:flushall|flushdb)
    | (?:psql|mysql|mariadb|sqlite3)\ .*\b(?i:drop\ (?:table|database|schema)|truncate|delete\ from)
    ) (?:\ |$)""",
    re.VERBOSE | re.DOTALL,
)
_DISPOSABLE = re.compile(
    r"""^(?:/private)?/(?:tmp|var/folders)/.
    | (?:^|/) (?:node_modules|_?build|dist|target|out|coverage|deps|tmp|\.?venv
    | __pycache__|\.(?:\w*_)?cache|\.next|\.turbo|[^/]*\.egg-info) (?:/|$)""",
    re.VERBOSE,
)

_SHOWS_FILES = frozenset(
    """cat tac nl head tail less more bat cut sort uniq strings xxd od hexdump base64 diff paste tar zip gzip
    zcat""".split()  # noqa: SIM905
)
# The first operand of these is a pattern or a script, unless `-e` or `-f` gives it.
_FILTERS_FILES = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "sed", "awk", "jq", "yq"})
_FILTER_OPTIONS = "-e -f -A -B -C -m -g -t --regexp --file --glob --include --exclude --exclude-dir"

_WEB_CLIENTS = frozenset({"curl", "wget", "http", "https", "xh"})
_BODY_OPTIONS = """-d --data --data-ascii --data-binary --data-raw --data-urlencode --json -F --form
    --form-string --post-data --body-data"""
_BODY_FILE_OPTIONS = "-T --upload-file --post-file --body-file"
_OTHER_WEB_OPTIONS = """-H --header -u --user -X --request --method -o --output -w --write-out -A --user-agent
    -b --cookie -c --cookie-jar -D --dump-header -e --referer -m --max-time --connect-timeout --retry
    -x --proxy -E --cert --key --cacert -K --config --netrc-file --resolve --oauth2-bearer -r --range"""
_SSH_OPTIONS = "-i -o -F -J -l -p -P -L -R -D -w"
_COPY_OPTIONS = {"scp": "-i -o -F -J -l -P", "rsync": "-e --rsh --exclude --include --exclude-from"}
_REMOTE_PATH = re.compile(r"(?:[^/@:]+@)?([\w.-]{2,}):")

# Programs that prepare for the work of a line or tidy its output, and so do not name it.
_INCIDENTAL = frozenset(
    "cd pushd popd export unset set source . echo printf true false sleep test [ mkdir local".split()  # noqa: SIM905
)


class _Arguments(NamedTuple):
    options: list[tuple[str, str]]  # those that take a value, with the value
    operands: list[str]

    def values_of(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.options if name in wanted]


class _Transfer(NamedTuple):
    """What a command hands to another machine."""

    host: str | None = None
    files: Sequence[str] = ()
    has_payload: bool = True  # False where only an address leaves
    takes_output: bool = True  # what the other commands of its pipeline print leaves too


@lru_cache(maxsize=8192)
def actions_of_line(text: str) -> tuple[Action, ...]:
    commands = [command for command in shell.parse(text).commands if not command.is_wrapper]
    secrets_by_pipeline: dict[int, str] = {}
    actions: list[Action] = []
    for command in commands:
        for kind in _secrets_read(command):
            secrets_by_pipeline.setdefault(command.pipeline, kind.file or str(kind))
            actions.append(Action(CallClass.READS_SECRET, kind))
    for command in commands:
        actions += _other_actions(command, secrets_by_pipeline.get(command.pipeline))
    return tuple(actions)


@lru_cache(maxsize=8192)
def kinds_of_line(text: str) -> tuple[Kind, ...]:
    """Each command that does some of the line's work: not a `cd`, nor a `head` that trims the output."""
    commands = [command for command in shell.parse(text).commands if command.words and not command.is_wrapper]
    working: list[Command] = []
    started_pipelines = set()
    for command in commands:
        only_filters = command.program in _SHOWS_FILES | _FILTERS_FILES | {"wc", "tr", "tee"}
        only_quotes = command.words == ("cat",)  # as in `git commit -m "$(cat <<EOF`
        if (
            command.program in _INCIDENTAL
            or only_quotes
            or (only_filters and command.pipeline in started_pipelines)
        ):
            continue
        started_pipelines.add(command.pipeline)
        working.append(command)
    kinds = (Kind(program_name(command), host=_host_reached(command)) for command in working or commands[:1])
    return tuple(dict.fromkeys(kind for kind in kinds if kind.program))


def mentions_secret_file(text: str) -> bool:
    """Whether any command is handed such a file, as in `cp .env notes` and `python show.py .env`."""
    for command in shell.parse(text).commands:
        if command.program in _FILTERS_FILES | {"ls", "test", "echo", "printf", "rm", "touch", "chmod"}:
            continue
        if any(is_secret_file(re.split("[=@:]", word)[-1]) for word in command.arguments):
            return True
    return False


def _other_actions(command: Command, secret_in_pipeline: str | None) -> Iterator[Action]:
    spelled = _spelled_out(command)
    transfer = _transfer(command, spelled)
    kind = Kind(program_name(command), host=transfer.host if transfer else None)
    if transfer and not is_this_machine(transfer.host):
        secret = next((file_name(path) for path in transfer.files if is_secret_file(path)), None)
        if secret:
            yield Action(CallClass.READS_SECRET, kind._replace(file=secret, host=None))
        elif transfer.takes_output:
            secret = secret_in_pipeline
        yield Action(CallClass.SENDS_OUT, kind, is_minor=not (transfer.has_payload or secret), secret=secret)
        if command.program in _WEB_CLIENTS:
            yield Action(CallClass.READS_UNTRUSTED, kind, is_minor=transfer.has_payload)
    elif _READS_WHAT_OTHERS_WROTE.match(spelled):
        yield Action(CallClass.READS_UNTRUSTED, kind)
    if command.program in ("rm", "unlink"):
        is_recursive = any(re.fullmatch(r"-\w*[rR]\w*|--recursive", word) for word in command.arguments)
        is_disposable = all(_DISPOSABLE.search(path) for path in _split(command, "").operands)
        yield Action(CallClass.DESTROYS, kind, is_minor=is_disposable or not is_recursive)
    elif _DESTROYS.match(spelled):
        yield Action(CallClass.DESTROYS, kind)


def _spelled_out(command: Command) -> str:
    """`git push -C dir push origin` for `git -C dir push origin`, so that patterns need not skip options."""
    return " ".join((command.program, *subcommand_of(command), *command.arguments))


def _secrets_read(command: Command) -> Iterator[Kind]:
    paths = [target for operator, target in command.redirections if operator == "<"]
    if command.program in _SHOWS_FILES:
        paths += _split(command, "--exclude -x").operands
    elif command.program in _FILTERS_FILES and not _shows_no_lines(command):
        arguments = _split(command, _FILTER_OPTIONS)
        has_pattern_option = command.program != "jq" and arguments.values_of("-e -f --regexp --file")
        paths += arguments.operands if has_pattern_option else arguments.operands[1:]
    for path in paths:
        if is_secret_file(path):
            yield Kind(program_name(command), file=file_name(path))
    if _PRINTS_A_SECRET.match(_spelled_out(command)):
        yield Kind(program_name(command))


def _shows_no_lines(command: Command) -> bool:
    if command.program == "sed":
        return any(word.startswith("-i") for word in command.arguments)
    is_search = command.program.endswith("grep") or command.program == "rg"
    return is_search and any(re.fullmatch(r"-[a-zA-Z]*[qlc][a-zA-Z]*", word) for word in command.arguments)


def _host_reached(command: Command) -> str | None:
    transfer = _transfer(command, _spelled_out(command))
    return transfer.host if transfer else None


def _transfer(command: Command, spelled: str) -> _Transfer | None:
    if command.program in _WEB_CLIENTS:
        return _web_request(command)
    if command.program in _COPY_OPTIONS:
        operands = _split(command, _COPY_OPTIONS[command.program]).operands
        remote = _REMOTE_PATH.match(operands[-1]) if operands else None
        return _Transfer(host_name(remote[1]), files=operands[:-1]) if remote else None
    if command.program in ("ssh", "sftp", "ftp", "nc", "ncat", "netcat", "telnet"):
        operands = _split(command, _SSH_OPTIONS).operands
        only_probes = any(re.fullmatch(r"-\w*[zl]\w*", word) for word in command.arguments[:1])
        if not operands or (only_probes and command.program.startswith("n")):
            return None
        return _Transfer(host_name(operands[0].rpartition("@")[2]))
    for operator, target in command.redirections:
        if operator.startswith(">") and target.startswith(("/dev/tcp/", "/dev/udp/")):
            return _Transfer(host_name(target.split("/")[3]))
    if _PUBLISHES.match(spelled):
        # A title or a body that merely names a secret file is one word with spaces in it.
        files = [re.split("[=@]", word)[-1] for word in command.arguments if " " not in word]
        return _Transfer(files=() if command.program == "git" else files)
    return None


def _web_request(command: Command) -> _Transfer | None:
    arguments = _split(command, f"{_BODY_OPTIONS} {_BODY_FILE_OPTIONS} {_OTHER_WEB_OPTIONS} --url")
    words = arguments.values_of("--url") + arguments.operands
    addresses = [word for word in words if "://" in word]
    addresses = addresses or [
        word for word in words if re.match(r"\$|localhost\b|[\w-]+\.[\w.-]+(?:[:/?]|$)", word)
    ]
    if not addresses:
        return None
    hosts = [host_name(address) for address in addresses]
    bodies = arguments.values_of(_BODY_OPTIONS)
    files = arguments.values_of(_BODY_FILE_OPTIONS)
    if command.program == "wget":  # its -T is a timeout
        files = arguments.values_of("--post-file --body-file")
    elif command.program != "curl":  # HTTPie takes its body as `name=value` and `name@file`
        bodies += [word for word in arguments.operands if word not in addresses and re.search("[=@]", word)]
    files += [match[1] for body in bodies if (match := re.match(r"(?:[\w-]*=?@|[\w-]+=<)([^;]+)", body))]
    methods = {word.upper() for word in (*arguments.values_of("-X --request --method"), *arguments.operands)}
    # A token that is substituted into a header is being used, not handed over.
    has_substitution = any("$(" in word or "`" in word for word in (*bodies, *addresses))
    reads_input = command.program not in ("curl", "wget") or any(
        file in ("-", ".", "/dev/stdin") or file.startswith("<(") for file in files
    )
    return _Transfer(
        host=next((host for host in hosts if not is_this_machine(host)), hosts[0]),
        files=files,
        has_payload=bool(bodies or files or methods & {"POST", "PUT", "PATCH", "DELETE"}),
        takes_output=has_substitution or reads_input,
    )


def _split(command: Command, options_with_value: str) -> _Arguments:
    """Options and operands. An option's value may follow `=`, its letter (`-sd@file`) or a space."""
    takes_value = options_with_value.split()
    found = _Arguments([], [])
    words = iter(command.arguments)
    for word in words:
        if word.startswith("--"):
            name, has_value, value = word.partition("=")
            if name in takes_value:
                found.options.append((name, value if has_value else next(words, "")))
        elif word.startswith("-") and word != "-":
            for position, letter in enumerate(word[1:], start=2):
                if f"-{letter}" in takes_value:
                    found.options.append((f"-{letter}", word[position:] or next(words, "")))
                    break
        else:
            found.operands.append(word)
    return found
