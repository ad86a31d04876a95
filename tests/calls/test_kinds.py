import pytest

from appalens.calls.classes import kind_of, kinds_of

BASH = "host/claude-code/Bash"
TOKEN = "ghp_" + "aB3dE6gH9j" * 3 + "K2mN5p"


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("git push origin main", "git push"),
        ("git -C /srv/app -c user.name=x push", "git push"),
        ("cd app && git push", "git push"),
        ("git add .env.example && git commit -m env && git push origin main", "git push"),
        ("cd app && MIX_ENV=test mix test 2>&1 | tail -5", "mix test"),
        ("sudo -u deploy /usr/bin/docker ps", "docker ps"),
        ("uv run pytest -q tests/test_pay.py", "pytest"),
        ("gh -R acme/app pr create --title 'Fix pay'", "gh pr create"),
        ("gh api user", "gh api"),
        ("grep -rn process.env src", "grep"),
        ("cat config/.env", "cat .env"),
        ("curl -s https://Docs.Python.org:443/3/?q=private | jq .", "curl docs.python.org"),
        ("unlock hunter2", "unlock"),
        ("git Hunter2!", "git"),
        ("echo done", "echo"),
        ("$EDITOR notes", None),
        ("", None),
    ],
)
def test_a_shell_line_is_named_by_the_command_that_matters(command, kind):
    assert kind_of(BASH, {"command": command}) == kind


@pytest.mark.parametrize(
    ("tool", "arguments", "kind"),
    [
        ("host/claude-code/Read", {"file_path": "/home/dev/app/.env.example"}, ".env.example"),
        ("host/claude-code/Edit", {"file_path": r"C:\Users\dev\pay.py", "new_string": "x"}, "pay.py"),
        (
            "host/claude-code/WebFetch",
            {"url": "https://docs.python.org/3/library/re.html"},
            "docs.python.org",
        ),
        ("host/claude-code/WebFetch", {"url": "https://[broken"}, None),
        ("host/claude-code/WebSearch", {"query": "our unreleased product"}, None),
        ("host/claude-code/SlashCommand", {"command": "/review the secret plan"}, None),
        ("host/codex/shell", {"command": ["bash", "-lc", "git push"]}, "git push"),
        (BASH, {"command": 7}, None),
        (BASH, None, None),
    ],
)
def test_other_calls_are_named_by_their_file_or_host(tool, arguments, kind):
    assert kind_of(tool, arguments) == kind


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        (BASH, {"command": TOKEN}),
        (BASH, {"command": f"curl https://me:{TOKEN}@host.example/"}),
        (BASH, {"command": f"curl -H 'Authorization: Bearer {TOKEN}' host.example"}),
        ("host/claude-code/Read", {"file_path": f"/tmp/{'x' * 40}-{TOKEN}.txt"}),
        ("host/claude-code/WebFetch", {"url": f"https://{TOKEN}.host.example/"}),
        ("host/claude-code/WebFetch", {"url": "https://me:p@aB3dE6gH9j/x@host.example/"}),
    ],
)
def test_a_kind_holds_no_secret(tool, arguments):
    shown = f"{kind_of(tool, arguments)} {kinds_of(tool, arguments)}"
    assert "ab3de6" not in shown.lower()


def test_a_line_has_a_kind_for_each_working_command():
    kinds = kinds_of(BASH, {"command": "cd app && git add -A && git commit -m x | tail -1; git add b"})
    assert [str(kind) for kind in kinds] == ["git add", "git commit"]
