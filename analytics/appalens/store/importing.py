"""One import from start to end: find the files, decode those that changed, judge them, load them."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from appalens.errors import InputError, UsageError
from appalens.ingest.decoding import Decoded, Job, decode, executor_for
from appalens.ingest.files import sources
from appalens.ingest.formats.readers import Unread, Unrecognised
from appalens.ingest.privacy.options import ContentRules
from appalens.ingest.records import identity, keyed
from appalens.ingest.records.context import Context
from appalens.ingest.records.judging import Judges
from appalens.ingest.records.tally import Reject, Tally
from appalens.notes import Note
from appalens.store import loading, rewriting
from appalens.store.file import Store
from appalens.table import Table

Progress = Callable[[int, int], None]

NOTES_SHOWN = 10
UNREAD_SHOWN = 50
_WORK_PER_FILE = 40_000  # opening and recognising a file takes as long as decoding this many bytes
_EACH_REASON = "For each one's reason, see --format json."
_SUMMARY = pl.Schema(
    {"file": pl.String, "format": pl.String, "status": pl.String}
    | dict.fromkeys((*loading.COUNTED, "new", "repeated", "rejected"), pl.Int64)
    | {"note": pl.String}
)


@dataclass(frozen=True)
class Options:
    rules: ContentRules
    strict: bool = False
    workers: int | None = None
    scheduler: str | None = None
    scratch: Path | None = None
    progress: Progress | None = None
    judges: Judges | None = None  # evaluate an event log's checks while their arguments are at hand
    machine: str | None = None  # whose records the files hold, where they do not say


def import_files(store: Store, paths: Sequence[str], options: Options) -> Table:
    """One row per file. The store is written only at the end, and not at all if anything raises."""
    if not paths:
        raise UsageError("nothing to ingest; give files, folders or - for standard input")
    if options.machine is not None and not (options.machine.strip() and options.machine.isprintable()):
        raise UsageError("a machine's name cannot be empty or hold control characters")
    before, known, cursors = {}, {}, None
    reading = sources.reading_key(options.rules)
    if store.path.exists():
        with store.read() as db:
            before, known = loading.loaded_sources(db), loading.loaded_parts(db)
            cursors = loading.log_cursors(db)

    parent = options.scratch or (store.path.absolute().parent if options.scheduler else None)
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".appalens-", dir=parent and parent.absolute()) as scratch:
        found = sources.find(paths, options.rules)
        found = [
            _as_read_now(s, options.machine) for s in found if s.named or s.path != store.path.absolute()
        ]
        earlier = {s: before[s.signature] for s in found if s.signature in before}
        if options.strict:  # a file with rejections is read again, to be refused
            earlier = {s: by for s, by in earlier.items() if not any(row["rejected"] for row in by.values())}
        unchanged = {replace(s, name=name): row for s, by in earlier.items() for name, row in by.items()}
        context = Context(reading, cursors, options.judges, options.machine)
        job = Job(options.rules, Path(scratch), known, context)
        decoded = _decode([s for s in found if s not in earlier], job, options)
        files = [file for whole in decoded for file in whole.files()]
        _judge(files, list(unchanged.values()), paths, options.strict)
        kept = [file for file in files if not file.tally.skipped]
        loaded = _load(store, kept, options) if kept else loading.Loaded({})

    notes = _notes(files, unchanged)
    if loaded.has_old_text:
        notes.append(
            Note(
                "The redacted records replaced their earlier copies, and the store was written anew. "
                "Of their content it keeps only what this load stored."
            )
        )
    if loaded.resumed:
        notes.append(
            Note(f"Forgotten conversations that have resumed, and are loaded again: {loaded.resumed:,}.")
        )
        pipes = {source.name for source in found if source.is_pipe} | {sources.STDIN}
        on_disk = [path for path in paths if path not in pipes]
        if on_disk and (earlier or any(file.tally.already_loaded for file in files)):
            import_files(store, on_disk, options)  # their earlier records may be in what was passed over

    rows = {s: _row(s, row, None) for s, row in unchanged.items()}
    rows |= {
        f.source: _row(f.source, loading.describe(f), loaded.not_new.get(f.source, 0), f.tally.remarks)
        for f in files
    }
    inside = {whole.source: [file.source for file in whole.files()] for whole in decoded}
    inside |= {s: [replace(s, name=name) for name in by_name] for s, by_name in earlier.items()}
    listed = [source for given in found for source in inside[given]]
    frame = pl.DataFrame([rows[source] for source in listed], _SUMMARY)
    return Table.of(frame, *notes)


def _load(store: Store, files: list[Decoded], options: Options) -> loading.Loaded:
    rules = options.rules
    redaction = str(keyed.number(repr((rules.patterns, rules.fields)))) if rules.redacts else None
    with store.write() as db:
        growth = rewriting.Growth(db, store.path)
        shared = {"machine_was_given": options.machine is not None, "redaction": redaction}
        loaded = loading.load(db, files, shared)
        read, repeated = sum(file.tally.read.total() for file in files), sum(loaded.not_new.values())
        growth.compact_if_grown(read - repeated, repeated)
    if loaded.has_old_text:
        with store.write():  # which writes such a store anew
            pass
    return loaded


def _as_read_now(source: sources.Source, machine: str | None) -> sources.Source:
    """A file is read again if it is given another machine."""
    if source.signature is None:
        return source
    return replace(source, signature=identity.digest(source.signature, machine))


def _decode(found: list[sources.Source], job: Job, options: Options) -> list[Decoded]:
    total, done = sum(source.size for source in found), 0

    def advance(size: int) -> None:
        nonlocal done
        done += size
        if options.progress:
            options.progress(done, total)

    advance(0)
    # Compressed telemetry is about a tenth of its size, and only separate files can be shared out.
    work = sum(s.size * (10 if s.path.suffix in (".gz", ".zst") and len(found) > 1 else 1) for s in found)
    work += len(found) * _WORK_PER_FILE
    with executor_for(work, options.workers, options.scheduler) as executor:
        return decode(found, job, executor, advance)


def _judge(files: list[Decoded], unchanged: list[dict[str, Any]], paths: Sequence[str], strict: bool) -> None:
    """Raise unless the import may go ahead. Refusals that do not stop it become skips."""
    for file in files:
        if file.refusal:
            if file.source.named or (strict and isinstance(file.refusal, Unread)):
                raise InputError(f"cannot load {file.source.name}: {file.refusal}; nothing was loaded")
            file.tally = Tally(skipped=str(file.refusal))
        if strict and file.tally.rejects:
            raise InputError(
                f"{_place(file, file.tally.rejects[0])}; nothing was loaded, because of --strict"
            )
    rows = unchanged + [loading.describe(file) for file in files]
    if not any(row[name] for row in rows for name in loading.COUNTED):
        reasons = [_place(f, f.tally.rejects[0]) for f in files if f.tally.rejects]
        reasons += [f"{f.source.name}: {f.refusal}" for f in files if isinstance(f.refusal, Unread)]
        reasons += [f"{f.source.name}: {f.tally.skipped or 'it holds no records'}" for f in files]
        why = reasons[0] if reasons else "there is no file with records"
        raise InputError(f"no telemetry found in {', '.join(paths[:3])} ({why})")


def _place(file: Decoded, reject: Reject) -> str:
    if reject.line:
        return f"{file.source.name}, line {reject.line}: {reject.reason}"
    if reject.offset is not None:
        return f"{file.source.name}, offset {reject.offset}: {reject.reason}"
    return f"{file.source.name}: {reject.reason}"


def _row(
    source: sources.Source, facts: dict[str, Any], repeated: int | None, remarks: Sequence[str] = ()
) -> dict[str, Any]:
    """`repeated` is None for a file that was not read, being unchanged."""
    read = sum(facts[name] for name in loading.COUNTED)
    status = "skipped" if facts["skipped"] else "unchanged" if repeated is None else "loaded"
    repeated = read if repeated is None else repeated
    note = facts["skipped"] or "; ".join([*facts["warnings"], *remarks]) or None
    return facts | {
        "file": source.name,
        "status": status,
        "new": read - repeated,
        "repeated": repeated,
        "note": note,
    }


def _notes(files: list[Decoded], unchanged: dict[sources.Source, dict[str, Any]]) -> list[Note]:
    rejected = [
        Note.warning(f"rejected {_place(file, reject)}")
        for file in files
        for reject in file.tally.rejects[:NOTES_SHOWN]
    ]
    rejected = rejected[:NOTES_SHOWN]
    total = sum(file.tally.rejected for file in files) + sum(row["rejected"] for row in unchanged.values())
    if total > len(rejected):
        rejected.append(
            Note.warning(
                f"{total:,} records of these files were rejected in all.",
                terminal="`appalens status` lists them.",
            )
        )
    warnings = [Note.warning(f"{file.source.name}: {text}") for file in files for text in file.tally.warnings]
    # A file that a reader knew and declined is worth a line; the many companions of telemetry are not.
    unread = [file for file in files if isinstance(file.refusal, Unread)]
    warnings += [
        Note.warning(f"did not read {file.source.name}: {file.refusal}") for file in unread[:UNREAD_SHOWN]
    ]
    if len(unread) > UNREAD_SHOWN:
        warnings.append(Note.warning(f"did not read {len(unread):,} files in all.", terminal=_EACH_REASON))
    skipped = [file for file in files if file.tally.skipped and not isinstance(file.refusal, Unread)]
    shown = [f for f in skipped if f.source.named or (f.refusal and not isinstance(f.refusal, Unrecognised))]
    shown = (skipped if len(skipped) <= 3 else shown)[:NOTES_SHOWN]
    skips = [Note(f"skipped {file.source.name}: {file.tally.skipped}") for file in shown]
    if len(skipped) > len(shown):
        ((reason, count),) = Counter(file.tally.skipped for file in skipped).most_common(1)
        mostly = f" For {count:,} of them the reason is: {reason}." if 2 * count > len(skipped) else ""
        skips.append(Note(f"skipped {len(skipped):,} files in all.{mostly}", terminal=_EACH_REASON))
    if forgotten := sum(file.forgotten for file in files):
        skips.append(
            Note(f"Records of forgotten conversations, left out and counted as repeated: {forgotten:,}.")
        )
    return rejected + warnings + skips
