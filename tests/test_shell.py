import random
import shutil
import subprocess

import pytest

from appalens.shell import Redirection, parse


def run_by(line):
    return [command.text for command in parse(line).commands if not command.is_wrapper]


@pytest.mark.parametrize(
    ("line", "commands"),
    [
        ("a 1 && b || c; d | e\nf &", ["a 1", "b", "c", "d", "e", "f"]),
        ("(cd app; git push)", ["cd app", "git push"]),
        ('echo "at $(date -u)" `id`', ["echo at $(date -u) `id`", "date -u", "id"]),
        ("for f in $(ls); do rm $f; done", ["ls", "rm $f"]),
        ("if ! make; then git push; else exit 1; fi", ["make", "git push", "exit 1"]),
        ("diff <(sort a) b", ["diff <(sort a) b", "sort a"]),
        ("A=1 B=$(id) /usr/bin/git push", ["git push", "id"]),
        ("export KEY=$(cat .env)", ["export KEY=$(cat .env)", "cat .env"]),
        ("sudo -Eu root env -u A B=1 time -p nice -n 5 git push", ["git push"]),
        ("timeout -s KILL 30 git push", ["git push"]),
        ("ls | xargs -n1 -I {} rm {}", ["ls", "rm {}"]),
        (r"find . -name x -exec rm -f {} \; -print", ["rm -f {}"]),
        ("uv run --with x pytest -q", ["pytest -q"]),
        ("bash -lc 'cd app && sh -c \"git push\"'", ["cd app", "git push"]),
        ("bash -o pipefail -c 'A=1 git push'", ["git push"]),
        ("eval 'git' push", ["git push"]),
        ("watch -n 5 'git push origin a/b'", ["git push origin a/b"]),
        ("bash <<EOF\ngit push\nEOF", ["git push"]),
        ("bash deploy.sh <<EOF\ngit push\nEOF", ["bash deploy.sh"]),
        ("command -v git", ["command -v git"]),
        ("env", ["env"]),
        ("git > log push origin", ["git push origin"]),
        ("git \\\n  push", ["git push"]),
        ("echo 'git push; rm x' # git push", ["echo git push; rm x"]),
        ("cat <<'EOF' > notes && git add notes\ngit push $(id)\nEOF", ["cat", "git add notes"]),
        ("cat <<EOF | wc -l\ngit push $(id)\nEOF", ["cat", "id", "wc -l"]),
        ('cat <<EOF\n  say "$(id)" `git push`\nEOF', ["cat", "id", "git push"]),
        ("a | b | c\ngit push > log", ["a", "b", "c", "git push"]),
        ("a | b | c # note\nif d > log; then e; fi", ["a", "b", "c", "d", "e"]),
        ("a | b | c 2>&1\nd | e > log", ["a", "b", "c", "d", "e"]),
        ("echo a\n\n\\git push", ["echo a", "git push"]),
        ("g\\\nit push", ["git push"]),
        ("trap 'git push' EXIT", ["git push"]),
        ("", []),
    ],
)
def test_finds_the_commands_that_run(line, commands):
    assert run_by(line) == commands
    assert parse(line).is_complete


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    "words",
    [r"""g"it" 'pu'sh a\ b""", r'"a \" \$ \n b" "" 12', r"$'a\tb\x41\101é' \g\i\t", "--to='a b' x=\"y\""],
)
def test_removes_quotes_as_bash_does(words):
    line = rf"printf '%s\0' {words}"
    printed = subprocess.run(["bash", "-c", line], capture_output=True, check=True).stdout
    assert list(parse(line).commands[0].words[2:]) == printed.decode().split("\0")[:-1]


def test_a_wrapper_is_listed_before_what_it_runs():
    commands = parse("sudo rm x").commands
    assert [(command.text, command.is_wrapper) for command in commands] == [
        ("sudo rm x", True),
        ("rm x", False),
    ]


@pytest.mark.parametrize(
    ("line", "redirections"),
    [
        ("a < in 2>> 'the log'", [[("<", "in"), (">>", "the log")]]),
        ("a && b | c > out", [[], [], [(">", "out")]]),
        ("{ a && b; } > out", [[(">", "out")], [(">", "out")]]),
        ("a $(b) > out", [[(">", "out")], []]),
        ("cat <<EOF > out\ntext\nEOF", [[("<<", "text\n"), (">", "out")]]),
        ("x=$(<.env)", [[("<", ".env")]]),
    ],
)
def test_gives_each_command_its_redirections(line, redirections):
    found = [list(command.redirections) for command in parse(line).commands]
    assert found == [[Redirection(*pair) for pair in pairs] for pairs in redirections]


def test_commands_that_pass_data_share_a_pipeline():
    a, b, c, d, e = parse("a | b && c $(d); e").commands
    assert a.pipeline == b.pipeline
    assert c.pipeline == d.pipeline
    assert len({a.pipeline, c.pipeline, e.pipeline}) == 3


@pytest.mark.parametrize("line", ['git status; echo "unclosed', "git status; " + "sudo " * 40 + "id"])
def test_says_when_a_command_may_be_missing(line):
    script = parse(line)
    assert not script.is_complete
    assert script.commands[0].text == "git status"


def test_reads_a_very_long_line():
    assert run_by(" && ".join(["true"] * 3000 + ["git push \ud800"]))[-1] == "git push ?"


def test_no_command_of_a_random_script_goes_missing_unnoticed():
    chance, programs = random.Random(1), []

    def command():
        programs.append(f"program{len(programs)}")
        arguments = chance.choice(["", " 'a b'", ' "$V" y', " \\\n z"])
        return chance.choice(["", "A=1 "]) + programs[-1] + arguments + chance.choice(["", " > f", " 2>&1"])

    def statement(depth):
        if depth > 1 or chance.random() < 0.6:
            return " | ".join(command() for _ in range(chance.randint(1, 4)))
        form = chance.choice(["( {} )", "for i in 1; do\n{}\ndone", "X=$( {} )", "{{ {}\n}} 2>&1"])
        return form.format(script(depth + 1))

    def script(depth):
        parts = [statement(depth) for _ in range(chance.randint(1, 4))]
        return chance.choice(["\n", " # note\n", "; ", " &&\n "]).join(parts)

    complete = 0
    for _ in range(300):
        programs.clear()
        parsed = parse(script(0))
        if parsed.is_complete:
            complete += 1
            assert [each.program for each in parsed.commands] == programs
    assert complete > 280
