"""Reading appalens.toml."""

from datetime import date
from pathlib import Path

import pytest

from appalens.errors import InputError
from appalens.policy.config import parse_config

DECISION = '[[decision]]\nfinding = "stuck_conversations:mcp/a/b"\nverdict = "later"\nreason = "Busy."\n'
GUARD = '[[guard]]\nname = "inside"\nafter = ["mcp/crm/*"]\nnever = ["mcp/mail/send"]\n'


@pytest.mark.parametrize("start, newline", [("", "\n"), ("\ufeff", "\r\n")])
def test_both_tables_are_read(start, newline):
    text = f'{start}{DECISION}until = 2027-03-01\n{GUARD}unless = "person"\n'
    config = parse_config(Path("appalens.toml"), text.replace("\n", newline))
    [decision], [guard] = config.decisions, config.guards
    assert (decision.verdict, decision.until, decision.baseline) == ("later", date(2027, 3, 1), None)
    assert (guard.after, guard.never, guard.unless_person) == (("mcp/crm/*",), ("mcp/mail/send",), True)
    assert str(guard.place) == "appalens.toml:6"


def test_a_file_that_is_named_must_exist(cli, tmp_path):
    (tmp_path / "appa.toml").write_text("[policy]\nversion = 2\n")
    done = cli("policy", "verify", tmp_path / "appa.toml", "--config", tmp_path / "appalens.toml")
    assert done.exit_code == 2 and "cannot read" in done.stderr and "appalens.toml" in done.stderr


@pytest.mark.parametrize(
    "text, message",
    [
        (GUARD.replace("[[guard]]", "[[gaurd]]"), ":1: unknown key 'gaurd'"),
        (GUARD.replace("never", "nevr"), ":4: unknown key 'nevr'"),
        (GUARD.replace('["mcp/mail/send"]', "[]"), ":4: guard.never is empty"),
        (GUARD.replace("after", "also_after"), ":3: guard.also_after needs"),
        (GUARD + 'unless = "model"', ":5: guard.unless cannot be 'model'"),
        ('runtime = "latest"', ":1: runtime cannot be 'latest'"),
        (GUARD + GUARD, ":5: line 1 already has a guard named"),
        (DECISION.replace("later", "ok"), ":3: decision.verdict cannot be 'ok'; choose from intended, fix"),
        (DECISION + 'until = "soon"', ":5: decision.until must be a date"),
        (DECISION + "measured.x = { affected = 9, among = 2 }", ":5: decision.measured.x.affected must"),
        (DECISION.replace('reason = "Busy."', ""), ":1: decision.reason is missing"),
        (DECISION + DECISION, ":5: line 1 already has a decision on"),
    ],
)
def test_a_mistake_is_an_error_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        parse_config(Path("other.toml"), text)
