"""Decodes files into Arrow files in a scratch folder: in this process, on several cores or on a cluster."""

from __future__ import annotations

import gc
import multiprocessing
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import xxhash

from appalens.errors import AppalensError, InputError, UsageError
from appalens.ingest.files import archives, frames, limits
from appalens.ingest.files.sources import Part, Source, parts_of, reading_key
from appalens.ingest.files.unwrapping import Allowance, Unwrapped, head_of, stream_of, tapped
from appalens.ingest.formats import agents_files, recognition
from appalens.ingest.formats.awp.archived import ArchivedRuns
from appalens.ingest.formats.readers import NotTelemetry, OverLimit, Unread
from appalens.ingest.local import machine_of
from appalens.ingest.privacy.options import ContentRules
from appalens.ingest.producers import PRODUCERS
from appalens.ingest.records import keyed
from appalens.ingest.records.context import Context, WorkerShare
from appalens.ingest.records.rows import Rows
from appalens.ingest.records.tally import Tally
from appalens.ingest.spool import Misfit, RowRange, RowSpool
from appalens.startup import is_own_process, prepare_worker

TASK_BYTES = 8 * limits.MIB  # small files are sent to a worker together, up to this size
TASK_FILES = 500
# A file below these sizes is faster to read record by record than column by column.
SMALL_JSON_BYTES = 16 * 1024
SMALL_PROTOBUF_BYTES = 4 * 1024

# Below these sizes, starting workers takes longer than they save. A forked one has nothing to import.
WORTH_SPAWNING, WORTH_FORKING = 48 * limits.MIB, 8 * limits.MIB
CONNECT_S = 10.0
MAX_WORKERS = 8  # by default: each takes about 150 MB


@dataclass(frozen=True)
class LoadedPart:
    """The counts of a part of a large file that was loaded without fault."""

    formats: list[str]
    lines: int
    spans: int
    logs: int
    metric_points: int

    def tally(self, machine: str | None) -> Tally:
        read = Counter(spans=self.spans, logs=self.logs, metric_points=self.metric_points)
        return Tally(set(self.formats), read, already_loaded=read.total(), machine=machine)


@dataclass
class Decoded:
    """The result of reading a file, or one part of it."""

    source: Source
    tally: Tally = field(default_factory=Tally)
    lines: int = 0
    row_ranges: list[RowRange] = field(default_factory=list)  # where its rows are
    clean_parts: dict[str, LoadedPart] = field(default_factory=dict)  # by a hash of the part's bytes
    forgotten: int = 0  # records that the store left out, as their conversations were forgotten
    refusal: NotTelemetry | None = None
    members: list[Decoded] = field(default_factory=list)  # of an archive

    def extend(self, part: Decoded) -> None:
        moved = [replace(r, line=r.line and r.line + self.lines) for r in part.tally.rejects]
        self.tally.extend(replace(part.tally, rejects=moved))
        self.lines += part.lines
        self.row_ranges += part.row_ranges
        self.clean_parts |= part.clean_parts
        self.refusal = self.refusal or part.refusal
        self.members += part.members

    def files(self) -> list[Decoded]:
        """This file, or its members if it is an archive. A damaged archive is listed after its members."""
        inside = [file for member in self.members for file in member.files()]
        files = inside if inside and not self.refusal else [*inside, self]
        if inside and any(isinstance(file.refusal, Unread) for file in files):
            # With no signature it is read again by the next import, which then warns again.
            return [replace(file, source=replace(file.source, signature=None)) for file in files]
        return files


@dataclass(frozen=True)
class Job:
    rules: ContentRules
    scratch: Path
    known: Mapping[str, LoadedPart]
    context: Context = field(default_factory=Context)

    def machine_of(self, source: Source) -> str | None:
        """The machine that the user named, else the one that the file's place tells."""
        return self.context.machine or machine_of(source.path)


def decode(
    sources: Sequence[Source], job: Job, executor: Executor, advance: Callable[[int], None]
) -> list[Decoded]:
    """One result per source, in their order. `advance` is told of the bytes that are done."""
    tasks: list[list[Part]] = []
    size = TASK_BYTES
    for part in (part for source in sources if not source.is_pipe for part in parts_of(source, job.rules)):
        if size + part.end - part.start > TASK_BYTES or len(tasks[-1] if tasks else ()) in (0, TASK_FILES):
            tasks.append([])
            size = 0
        tasks[-1].append(part)
        size += part.end - part.start
    futures = {executor.submit(decode_parts, task, job): task for task in tasks}
    pipes = [Part(source, 0, 0) for source in sources if source.is_pipe]
    piped = _decode_together(pipes, job, holds_rows=False)
    for future in as_completed(futures):
        future.result()
        advance(sum(part.end - part.start for part in futures[future]))
    files = {source: Decoded(source) for source in sources}
    for result in chain(piped, *(future.result() for future in futures)):
        files[result.source].extend(result)
    return list(files.values())


def decode_parts(parts: Sequence[Part], job: Job) -> list[Decoded]:
    """What a worker runs."""
    if not job.scratch.is_dir():
        raise InputError(f"a worker cannot see {job.scratch}; give --scratch a folder that all workers share")
    try:
        return _decode_together(parts, job, holds_rows=True)
    except Misfit:
        return _decode_together(parts, job, holds_rows=False)
    except OSError as error:
        raise InputError(f"{job.scratch}: {error.strerror or error}") from None


def _decode_together(parts: Sequence[Part], job: Job, *, holds_rows: bool) -> list[Decoded]:
    with keyed.using(job.context.secret), ExitStack() as open_files:
        decoder = _Decoder(job, RowSpool(job.scratch, open_files, holds_rows=holds_rows))
        results = [_or_refusal(part.source, partial(decoder.part, part)) for part in parts]
        decoder.spool.flush()
        return results


def _or_refusal(source: Source, read: Callable[[], Decoded]) -> Decoded:
    """Also frees the file's buffers, which reference cycles and a refusal's traceback would keep alive."""
    try:
        result = read()
    except NotTelemetry as refusal:
        result = Decoded(source, refusal=type(refusal)(str(refusal)))
    gc.collect(generation=0)
    return result


@dataclass(frozen=True)
class _Decoder:
    job: Job
    spool: RowSpool
    runs: ArchivedRuns = field(default_factory=ArchivedRuns)
    as_written: Mapping[Path, Path] = field(default_factory=dict)  # for members in a run's renamed folder

    def part(self, part: Part) -> Decoded:
        """An archive that turns out to hold a run in a renamed folder is read again, with the run's id."""
        runs = ArchivedRuns()
        result = replace(self, runs=runs)._part(part)
        if not (renamed := runs.renamed([file.source.path for file in result.files()])):
            return result
        if part.source.is_pipe:
            raise Unread("it holds an AWP run whose folder was renamed; give the archive as a file")
        return replace(self, as_written=renamed)._part(part)

    def _part(self, part: Part) -> Decoded:
        source = part.source
        if reason := agents_files.reason_to_skip(source.path.as_posix()):
            return Decoded(source, Tally(skipped=reason))
        try:
            with source.open() as file:
                if source.is_pipe:
                    return self._file(source, Unwrapped.of_file(file))
                if not part.whole and not part.share:
                    return self._cut_part(part, file)
                content = Unwrapped(stream_of(_up_to(file, source.size)), Allowance(part.end - part.start))
                return self._file(source, content, None if content.layers else source.path, part.share)
        except MemoryError:
            raise OverLimit(limits.OUT_OF_MEMORY) from None
        except OSError as error:
            raise InputError(f"{error.filename or source.name}: {error.strerror or error}") from None

    def _cut_part(self, part: Part, file: BinaryIO) -> Decoded:
        """A part that was loaded before is known by its bytes and by how they are read, and passed over."""
        machine = self.job.machine_of(part.source)
        digest = xxhash.xxh3_128(f"{reading_key(self.job.rules)} {machine!r}".encode())
        read = _up_to(file, part.end)
        if self.job.known:
            ahead = digest.copy()
            file.seek(part.start)
            while block := read(limits.MIB):
                ahead.update(block)
            if known := self.job.known.get(_keyed(ahead)):
                return Decoded(part.source, known.tally(machine), known.lines)
        file.seek(part.start)
        content = Unwrapped(stream_of(tapped(read, digest.update)), Allowance(part.end - part.start))
        result = self._file(part.source, content)
        tally = result.tally
        tally.rejects = [
            replace(r, offset=None if r.offset is None else r.offset + part.start) for r in tally.rejects
        ]
        if not (tally.rejected or tally.warnings or tally.remarks or tally.read["documents"]):
            counts = (tally.read[name] for name in ("spans", "logs", "metric_points"))
            result.clean_parts[_keyed(digest)] = LoadedPart(sorted(tally.formats), result.lines, *counts)
        return result

    def _file(
        self,
        source: Source,
        content: Unwrapped,
        on_disk: Path | None = None,
        share: WorkerShare | None = None,
    ) -> Decoded:
        """`on_disk` is where the same bytes lie, if they do."""
        head = head_of(content.stream)
        if archives.is_archive(head):
            return self._archive(source, content, on_disk)
        ranges: list[RowRange] = []
        path = self.as_written.get(source.path, source.path)
        out = Rows(path, self.job.rules, lambda *table: ranges.append(self.spool.write(*table)), PRODUCERS)
        if self.spool.holds_rows and _is_small(head):
            out.hold = lambda *rows: ranges.append(self.spool.hold(*rows))
        out.tally.machine = self.job.machine_of(source)
        out.context, out.share = replace(self.job.context, machine=out.tally.machine), share or WorkerShare()
        out.spend_text = content.allowance.spend_text
        lines = recognition.read(content, out, on_disk)
        return Decoded(source, out.tally, lines, ranges)

    def _archive(self, source: Source, archive: Unwrapped, on_disk: Path | None) -> Decoded:
        """Reads its members like the files of a folder. Their paths are only names, and are never opened."""
        members, damage = [], None
        try:
            for path, content in archives.members(archive, on_disk):
                inner = Source(source.path / path, f"{source.name}/{path}", False, 0, source.signature)
                members.append(_or_refusal(inner, partial(self._member, inner, content)))
                archive.allowance.spend(0)  # raises if the archive as a whole is past its limit
        except Unread as refusal:
            if isinstance(refusal, OverLimit) or not members:
                raise
            damage = Unread(str(refusal))
        # Only now are all the neighbours known.
        finds = agents_files.among(member.source.name for member in members)
        for index, member in enumerate(members):
            if reason := agents_files.reason_to_skip(member.source.name, finds):
                members[index] = Decoded(member.source, Tally(skipped=reason))
        return Decoded(source, refusal=damage, members=members)

    def _member(self, source: Source, content: Unwrapped | Unread) -> Decoded:
        if isinstance(content, Unread):
            raise content
        self.runs.watch(source.path, content.stream)
        return self._file(source, content)


def _up_to(file: BinaryIO, end: int) -> Callable[[int], bytes]:
    """Reads no further than `end`, even if the file has grown since."""
    return lambda size: file.read(min(size, end - file.tell()))


def _keyed(digest: xxhash.xxh3_128) -> str:
    return f"{keyed.number(digest.hexdigest()):016x}"  # the bytes may hold content


def _is_small(head: bytes) -> bool:
    """Whether `head` is all of a file, and of a format in which nothing is compressed."""
    if head.startswith((b"{", b"[")):
        return len(head) < SMALL_JSON_BYTES
    return len(head) < SMALL_PROTOBUF_BYTES and frames.is_raw_protobuf(head)


@contextmanager
def executor_for(size: int, workers: int | None, scheduler: str | None) -> Iterator[Executor]:
    """An executor that suits `size` bytes of input. Tasks that still wait at the end are dropped."""
    if workers is not None and workers < 1:
        raise UsageError(f"workers cannot be {workers}; give 1 or more")
    # Only on Linux is forking safe, and only where no thread of the user's program can hold a lock.
    forks = sys.platform == "linux" and is_own_process()
    if scheduler:
        with _cluster(scheduler) as executor:
            yield executor
    elif workers == 1 or (workers is None and size < (WORTH_FORKING if forks else WORTH_SPAWNING)):
        thread = ThreadPoolExecutor(1)
        try:
            yield thread
        finally:
            thread.shutdown(cancel_futures=True)
    else:
        # Unlike the standard pool, loky's works from a notebook or a script with no __main__ guard.
        import loky

        pool = loky.ProcessPoolExecutor(
            workers or min(loky.cpu_count(), MAX_WORKERS),
            context=multiprocessing.get_context("fork") if forks else None,
            timeout=10,
            initializer=prepare_worker,
        )
        try:
            yield pool
        except BrokenExecutor as error:
            raise AppalensError("a worker was killed, perhaps for lack of memory; try --workers 1") from error
        finally:
            pool.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UsageError("--scheduler needs Dask; install appalens with the extra `cluster`") from None
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}; check the address") from error
    with client:
        if not client.nthreads():
            raise UsageError(f"the Dask scheduler at {address} has no workers; start some")
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise AppalensError("a file killed each worker that read it; give them more memory") from error
