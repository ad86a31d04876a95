"""Verifies audit trails straight from their files."""

from __future__ import annotations

from collections.abc import Iterator

from appalens.errors import InputError, UsageError
from appalens.ingest.files import sources
from appalens.ingest.files.unwrapping import Unwrapped, head_text, text_from
from appalens.ingest.formats.awp import chain
from appalens.ingest.formats.awp.audit import AuditReader
from appalens.ingest.formats.readers import NotTelemetry, Unread
from appalens.ingest.privacy.options import ContentRules


def verify(paths: list[str], expect_head: str | None = None) -> list[tuple[str, chain.ChainVerdict]]:
    """The verdict on each trail that is named, or found in a folder that is named."""
    if not paths:
        raise UsageError("give an audit trail, or a folder that holds some")
    if expect_head is not None:
        expect_head = expect_head.strip().lower()
        if len(chain.hex_digest(expect_head) or "") not in chain.ALGORITHMS:
            raise UsageError("the expected head must be a whole hash: 64, 96 or 128 hex digits")
    verdicts = [(file, chain.judge(lines, expect_head)) for file, lines in _trails(paths)]
    if not verdicts:
        raise InputError(f"no audit trail in {', '.join(paths)}; only AWP's DAG engine writes them")
    if expect_head and len(verdicts) > 1:
        raise UsageError(f"an expected head belongs to one trail, but there are {len(verdicts)}; name one")
    return verdicts


def _trails(paths: list[str]) -> Iterator[tuple[str, list[chain.AuditLine]]]:
    for source in sources.find(paths, ContentRules()):
        if source.obstacle:
            raise InputError(f"{source.name}: {source.obstacle}")
        try:
            yield source.name, _lines(source)
        except NotTelemetry as error:
            if source.named or isinstance(error, Unread):
                raise InputError(f"{source.name}: {error}") from None


def _lines(source: sources.Source) -> list[chain.AuditLine]:
    with source.open() as file:
        unwrapped = Unwrapped.of_file(file)
        head = head_text(unwrapped.stream)
        is_emptied = source.named and not head.strip() and not unwrapped.damage
        if not (is_emptied or AuditReader.recognises(head, source.path)):
            raise NotTelemetry(unwrapped.damage or "not an AWP audit trail; a workflow's are in data/audit/")
        lines = list(chain.read_lines(text_from(unwrapped.stream)))
    if unwrapped.damage:
        raise InputError(f"{source.name}: {unwrapped.damage}, so its chain cannot be judged")
    return lines
