"""A copy of a registered policy beside the notebook, to edit and try out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

import appalens
from appalens.errors import UsageError
from appalens.policy import registry
from appalens.policy.drafts.patch import patch, patched
from appalens.policy.loading.sources import read_text
from appalens.report.escape import for_terminal
from appalens.store.file import Store


@dataclass(frozen=True)
class Candidate:
    running: Path  # the policy as it was registered
    file: Path  # the copy to edit
    names: tuple[str, ...]  # of the policy's files, from the folder of either

    def patch(self) -> str:
        """The edits as they stand now, in the root file and in those that it includes."""
        folders = (self.running.parent, self.file.parent)
        return "".join(patch(name, *(read_text(folder / name) for folder in folders)) for name in self.names)

    def is_edited(self) -> bool:
        return bool(self.patch())

    def __repr__(self) -> str:
        lines = [f"Edit {self.file}", "", *(self.patch() or "It has no edit yet.").split("\n")]
        return "\n".join(for_terminal(line.removesuffix("\r")) for line in lines)


def draft_patch(drafts: pl.DataFrame, option: int) -> Path | None:
    """The patch of this option of `policy_propose`'s first group. None where nothing was drafted."""
    patches = dict(drafts.filter(rank=1).drop_nulls("patch").select("option", "patch").rows())
    if not patches:
        return None
    if option not in patches:
        raise UsageError(f"option {option} has no patch; choose among {', '.join(map(str, patches))}")
    return Path(patches[option])


def make_candidate(lens: appalens.Lens, policy: str | None, draft: Path | None = None) -> Candidate:
    """A copy of `policy` with the patch `draft` applied. A copy that exists is kept, with its edits."""
    if policy is None:
        raise UsageError("the store has no checks under any policy")
    with Store(lens.path).read() as db:
        running = registry.find(db, policy)
    folder = Path("candidates", re.sub(r"[^\w@-]", "-", policy)[:24])
    texts, name = dict(running.texts), "your-own"
    if draft is not None:
        texts[running.root] = patched(texts[running.root], read_text(draft))
        name = "-".join(draft.parent.parts[-2:])
    _write_missing(folder / "running", running.texts)
    _write_missing(folder / name, texts)
    return Candidate(folder / "running" / running.root, folder / name / running.root, tuple(texts))


def _write_missing(folder: Path, texts: Mapping[str, str]) -> None:
    for name, text in texts.items():
        file = folder / name
        if not file.resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"the policy includes {name}, which lies outside its folder; copy it by hand")
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
