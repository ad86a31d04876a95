"""Writing a decision into appalens.toml."""

import shutil
import tomllib
from datetime import date, datetime
from pathlib import Path

import pytest

from appalens.analysis.stats.shares import AffectedShare
from appalens.errors import InputError
from appalens.policy.config import Baseline, DecidedAs, parse_config
from appalens.policy.deciding import write_decision

TEXT = """\
# Ours.
[[decision]]
finding = "a"   # the first
verdict = "later"
# Why:
reason = "Busy."
until = 2027-03-01

# Never give this one up.
[[guard]]
name = "inside"
never = ["mcp/mail/send"]

[[decision]]
finding = "b"
verdict = "fix"
reason = "Friction."
# The end.
"""
BASELINE = Baseline(
    frozenset({'x -> "y"', "z"}), {"k:mcp/a.b": AffectedShare(3, 9, datetime(2026, 9, 1, 2, 3, 4, 5))}
)


@pytest.mark.parametrize("start, newline", [("", "\n"), ("\ufeff", "\r\n")])
def test_a_new_decision_goes_after_all_that_was_there(tmp_path, start, newline):
    path, saved = tmp_path / "appalens.toml", (start + TEXT.replace("\n", newline)).encode()
    path.write_bytes(saved)
    write_decision(path, "c", DecidedAs.INTENDED, 'It is "meant".\nReally \\ é', date(2030, 1, 2), BASELINE)
    assert path.read_bytes().startswith(saved)
    assert path.read_bytes().count(b"\n") == path.read_bytes().count(newline.encode())
    last = parse_config(path, path.read_text()).decisions[-1]
    assert (last.finding, last.reason, last.until) == ("c", 'It is "meant".\nReally \\ é', date(2030, 1, 2))
    assert last.baseline == BASELINE


def test_deciding_again_changes_only_that_entry(tmp_path):
    path = tmp_path / "appalens.toml"
    path.write_text(TEXT)
    write_decision(path, "a", DecidedAs.INTENDED, "Meant.", None, BASELINE)
    write_decision(path, "a", DecidedAs.INTENDED, "Meant.", None, Baseline(frozenset({"z"})))
    expected = TEXT.replace('"later"', '"intended"').replace("Busy.", "Meant.")
    assert path.read_text() == expected.replace("until = 2027-03-01", 'covers = ["z"]')


def test_an_earlier_baseline_stays_if_there_is_no_new_one(tmp_path):
    path = tmp_path / "appalens.toml"
    write_decision(path, "a", DecidedAs.LATER, "Busy.", None, BASELINE)
    write_decision(path, "a", DecidedAs.INTENDED, "Meant.", None, None)
    [decision] = parse_config(path, path.read_text()).decisions
    assert (decision.verdict, decision.baseline) == ("intended", BASELINE)


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "real.toml").write_text("")
    (tmp_path / "link.toml").symlink_to("real.toml")
    write_decision(tmp_path / "link.toml", "a", DecidedAs.FIX, "Friction.", None, None)
    written = tomllib.loads((tmp_path / "real.toml").read_text())
    assert written == {"decision": [{"finding": "a", "verdict": "fix", "reason": "Friction."}]}


@pytest.mark.parametrize(
    "text, message",
    [
        (TEXT.replace("never", "nevr"), ":12: unknown key 'nevr'"),
        ('decision = [{ finding = "a", verdict = "fix", reason = "x" }]', "inline"),
    ],
)
def test_a_file_that_cannot_be_extended_is_left_alone(tmp_path, text, message):
    path = tmp_path / "appalens.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        write_decision(path, "c", DecidedAs.FIX, "Friction.", None, None)
    assert (path.read_text(), list(tmp_path.iterdir())) == (text, [path])


@pytest.mark.parametrize("reason", ['"""see\n# ticket 5"""', "'''see\n\n# one\n# two'''  # why"])
@pytest.mark.parametrize("rest", ["", "\n", '\n# Ours.\n[[guard]]\nname = "g"\nnever = ["x"]\n'])
def test_a_reason_may_end_in_a_line_that_looks_like_a_comment(tmp_path, reason, rest):
    path = tmp_path / "appalens.toml"
    path.write_text(f'[[decision]]\nfinding = "a:b"\nverdict = "later"\nreason = {reason}{rest}')
    write_decision(path, "a:b", DecidedAs.INTENDED, "ok", None, None)
    written = path.read_text()
    assert tomllib.loads(written)["decision"] == [{"finding": "a:b", "verdict": "intended", "reason": "ok"}]
    assert written.endswith(rest)


def test_the_sample_that_crashed(samples, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(samples / "cases/privacy/decide-crash", tmp_path / "case"))
    assert cli("decide", "a:b", "--as", "intended", "--reason", "ok").exit_code == 0
    [decision] = tomllib.loads(Path("appalens.toml").read_text())["decision"]
    assert decision == {"finding": "a:b", "verdict": "intended", "reason": "ok"}
