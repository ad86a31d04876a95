"""What a file's path says about it. Most of AWP's files name no run, iteration or worker themselves."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from appalens.ingest.files.unwrapping import Unwrapped, text_from
from appalens.ingest.formats.readers import NotTelemetry

LOOP_ID = r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_[0-9a-f]{8}"
DAG_ID = r"[0-9a-f]{12}"
AGENTS_FOLDERS = "artifacts|history|digest|repair_fixpoint|memory"  # of a run
MANIFEST, EVENTS = "run_manifest.json", "events.jsonl"  # these state the run whose folder they lie in
STATED_RUN = re.compile(rf'"run_id": ?"({LOOP_ID})"')

_COMPRESSED = re.compile(r"\.(gz|zst|zstd|bz2|xz)$")
_WORKER = r"iterations/\d+/delegations/[^/]+"
_STREAM = r"(?:events|metrics|tool_calls)\.jsonl|(?:debug|errors|gates|decisions)\.log"
_RUN_FILE = (
    r"iterations/(?P<iteration>\d+)/(?:delegations/(?P<worker>[^/]+)/)?(?:\w+_trace/)?[^/]+"
    rf"|gates/\d+/[^/]+|(?:{AGENTS_FOLDERS})/.+"
    r"|(?:run_manifest|run_completion|deliverable_scorecard)\.json|metrics\.jsonl|[^/]+\.md"
)

# Tried in order. A folder in its usual place is a run whatever its name; elsewhere its name must be an id.
_LAYOUTS = [
    (area, re.compile(pattern, re.DOTALL))
    for area, pattern in [
        ("run", rf"(?P<above>.*/(?:workspace|{_WORKER})/runs)/(?P<run>[^/]+)/(?P<name>{_RUN_FILE})"),
        ("logs", rf"(?P<above>.*)/sub_(?P<pairs>[^/]+)__(?P<run>[^/]+)/(?P<name>{_STREAM})"),
        ("logs", rf"(?P<above>.*/logs)/(?P<run>[^/]+)/(?P<name>{_STREAM})"),
        ("logs", rf"(?P<above>.*)/(?P<run>{LOOP_ID})/(?P<name>{_STREAM})"),
        ("run", rf"(?P<above>.*)/(?P<run>{LOOP_ID})/(?P<name>{_RUN_FILE})"),
        ("blackboard", r"(?P<above>.*/workspace)/blackboard/(?P<name>[^/]+\.jsonl)"),
        ("audit", r"(?P<above>.*/data)/audit/(?P<name>(?P<run>[^/]+)\.jsonl)"),
        ("data", r"(?P<above>.*/data)/(?:traces|metrics|evaluation)/(?P<name>(?P<run>[^/]+)\.jsonl?)"),
        ("data", r"(?P<above>.*/data)/state/(?P<run>[^/]+)/(?P<name>[^/]+\.json)"),
        ("data", rf"(?P<above>.*)/(?P<name>(?P<run>{DAG_ID})\.jsonl?)"),
        ("data", rf"(?P<above>.*)/(?P<run>{DAG_ID})/(?P<name>[^/]+\.json)"),
    ]
]
_WORKFLOW = re.compile(rf".*/([^/]+)/(?:data|logs(?:/[^/]+)*|workspace/runs(?:/[^/]+/{_WORKER}/runs)*)")
_IN_RUN_FOLDER = re.compile(rf"(?:{_WORKER}/runs/[^/]+/)*(?:{_RUN_FILE})", re.DOTALL)
_IN_LOG_FOLDER = re.compile(rf"(?:sub_[^/]+/)*(?:{_STREAM})")
_COPY_OF_RUN = re.compile(rf"^({LOOP_ID}|{DAG_ID})[ .].*")  # "ID copy", "ID (1)", "ID.bak"
_SPAWNER = re.compile(r".*/([^/]+)/iterations/\d+/delegations/([^/]+)/runs")


@dataclass(frozen=True)
class FilePlace:
    area: str | None = None  # the part of a workflow's folder; None for a file that lies elsewhere
    name: str = ""  # the path within the run's folder
    workflow: str | None = None
    run: str | None = None
    parent: str | None = None
    parent_worker: str | None = None
    iteration: int | None = None
    worker: str | None = None

    @property
    def names_a_run(self) -> bool:
        """Whether `run` has the form of an id that an engine draws."""
        return bool(re.fullmatch(f"{LOOP_ID}|{DAG_ID}", self.run or ""))


def plain_name(path: Path) -> str:
    """The file's name without the ending that compression added."""
    return _COMPRESSED.sub("", path.name)


def place_of(path: Path) -> FilePlace:
    text = as_written(path.parent / plain_name(path), _run_of).as_posix().encode(errors="replace").decode()
    for area, pattern in _LAYOUTS:
        if match := pattern.fullmatch(text):
            parts = match.groupdict()
            workflow = _WORKFLOW.fullmatch(parts["above"])
            parent, parent_worker = _spawner(parts["above"], parts.get("pairs"))
            return FilePlace(
                area=area,
                name=parts["name"],
                workflow=workflow[1] if workflow else None,
                run=_COPY_OF_RUN.sub(r"\1", parts["run"]) if "run" in parts else None,
                parent=parent,
                parent_worker=parent_worker,
                iteration=int(parts["iteration"]) if parts.get("iteration") else None,
                worker=parts.get("worker"),
            )
    return FilePlace()


def is_named_by_a_run(folder: Path) -> bool:
    return bool(re.fullmatch(f"(sub_.+__)?{LOOP_ID}", folder.name))


def as_written(path: Path, run_of: Callable[..., str | None]) -> Path:
    """`path` with a loop's folder that was renamed called by its run again. `run_of` is as `_run_of`."""
    for depth in range(1, len(path.parts) - 1):
        inside = "/".join(path.parts[-depth:])
        is_run, is_log = _IN_RUN_FOLDER.fullmatch(inside), _IN_LOG_FOLDER.fullmatch(inside)
        if not (is_run or is_log) or is_named_by_a_run(path.parents[depth - 1]):
            continue
        folder = path.parents[depth - 1]
        run = run_of(folder, MANIFEST, "iterations") if is_run else None
        if is_log and not run:
            run = run_of(folder, EVENTS, "metrics.jsonl", "tool_calls.jsonl")
        if run:
            return folder.parent / run / inside
    return path


def _run_of(folder: Path, naming: str, *others: str) -> str | None:
    """The run that the file `naming` states, if it is one. The `others` show that the folder is a run's."""
    with suppress(OSError, NotTelemetry, StopIteration):
        file, *_ = [next(folder.glob(f"{name}*")) for name in (naming, *others)]
        with file.open("rb") as stream:
            lines = text_from(Unwrapped.of_file(stream).stream)
            runs = {run for line in lines for run in STATED_RUN.findall(line)}
        if len(runs) == 1:
            return str(runs.pop())
    return None


def _spawner(above: str, pairs: str | None) -> tuple[str | None, str | None]:
    """The run and the worker that started a sub-run. `pairs` is `worker[__subrun__worker]...`."""
    if pairs is None:
        match = _SPAWNER.fullmatch(above)
        return (match[1], match[2]) if match else (None, None)
    if deeper := re.fullmatch(rf".*__({LOOP_ID})__(.+)", pairs):
        return deeper[1], deeper[2]
    folder = re.fullmatch(rf".*/logs/([^/]+)|.*[/_]({LOOP_ID})", above)
    return (folder[1] or folder[2] if folder else None), pairs
