"""A change to one file, as a patch that `git apply` takes."""

import difflib
import os
import re
from pathlib import Path

from appalens.ingest.local import POLICY_FILE
from appalens.policy.drafts.edit import split_lines
from appalens.policy.model.policy import Policy


def patch_of(old: Policy, new: Policy) -> str:
    """The patch of the root file."""
    name = old.root if "." in old.root else POLICY_FILE
    return patch(old.paths.get(old.root, name), old.texts[old.root], new.texts[new.root])


def patch(file: Path | str, old: str, new: str) -> str:
    """The patch applies in the file's folder and, if the file is in a git repository, at its root.

    `file` is a bare name where the file's place is unknown.
    """
    path = file.resolve() if isinstance(file, Path) else Path(file)
    above = path.parents if path.is_absolute() else ()
    top = next((folder for folder in above if (folder / ".git").exists()), path.parent)
    before, after = (_quoted(f"{side}/{path.relative_to(top).as_posix()}") for side in "ab")
    # With this header git reads the paths from the repository's root; without it, from the current folder.
    header = "" if top == path.parent else f"diff --git {before} {after}\n"
    lines = difflib.unified_diff(split_lines(old), split_lines(new), before, after)
    return header + "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _quoted(path: str) -> str:
    """A path as git writes it: in quotes and with octal escapes, unless it is plain."""
    text = "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in os.fsencode(path))
    return text if text == path and " " not in path else f'"{text}"'


def patched(old: str, change: str) -> str:
    """The text that `patch` compared with `old` to give `change`."""
    old_lines, new_lines = split_lines(old), []
    done = 0  # the lines of `old` that are dealt with
    pieces = re.split(r"(?m)^@@ -(\d+)\S* \S+ @@\n", change)[1:]
    for first_line, hunk in zip(pieces[::2], pieces[1::2], strict=True):
        start = max(int(first_line) - 1, 0)
        new_lines += old_lines[done:start]
        lines = re.findall(r"([ +-])(.*\n)(\\ No newline at end of file\n)?", hunk)
        for mark, line, has_no_newline in lines:
            if mark != "-":
                new_lines.append(line.removesuffix("\n") if has_no_newline else line)
        done = start + sum(mark != "+" for mark, _, _ in lines)
    return "".join(new_lines + old_lines[done:])


def changed_lines(old: str, new: str) -> list[str]:
    """Each with its + or -, and without its line end."""
    lines = list(difflib.unified_diff(split_lines(old), split_lines(new), n=0))[2:]
    return [line.rstrip("\r\n") for line in lines if not line.startswith("@@")]
