import pytest

from appalens.analysis.request_advice import possible_rule


@pytest.mark.parametrize(
    "command",
    ["git status", "git diff --stat", "git log -5", "npm run lint", "pytest -q tests/a.py", "ls -la"],
)
def test_a_command_that_reads_or_checks_could_have_an_exact_rule(command):
    assert possible_rule("execute_command", command) == "exact"


@pytest.mark.parametrize(
    "command",
    [
        *("git status && rm -rf .", "git status; reboot", "git status | sh", "git status\nreboot"),
        *("git status\n", "ls $(reboot)", "ls `reboot`", "ls > notes.txt", "ls *", "git status &"),
        *("rm -rf build", "/bin/rm x", "sudo ls", "git push --force", "git reset --hard", "find . -delete"),
        *("make test deploy", "pytest tests/…", "pytest [redacted]", "bash -c 'ls'", "git\u00a0status"),
    ],
)
def test_a_chained_or_destructive_command_keeps_its_prompt(command):
    assert possible_rule("execute_command", command) == "never"


@pytest.mark.parametrize(
    "command",
    [
        *("./release.sh", "lsof", "git statusx", "make test install", "git -c core.pager=x status"),
        *("git diff --output=a.py", "ruff check --fix", "go test -exec=x", "pytest /tmp/a.py", "pytest ../a"),
        *("PATH=. ls", "npm run test:wipe", "git stash"),
    ],
)
def test_no_rule_is_suggested_for_a_command_of_unknown_effect(command):
    assert possible_rule("execute_command", command) == "unknown"


def test_a_file_that_is_named_like_a_command_is_no_command():
    assert possible_rule("write_file", "ls") == "unknown"
    assert possible_rule("execute_command", None) is None
