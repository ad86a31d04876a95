"""What no true record holds. Each check raises `ValueError`, which rejects the record."""

from __future__ import annotations

from collections.abc import Iterable

from appalens.ingest.files import limits
from appalens.ingest.records.model import Attributes, Log, Point, Span


def check_times(*times_ns: int | None) -> None:
    if any(map(is_impossible_time, times_ns)):
        raise ValueError("a time is impossible: it lies after April 2262")


def is_impossible_time(time_ns: int | None) -> bool:
    return time_ns is not None and time_ns >= limits.LATEST_NS


def check_counts(point: Point) -> None:
    counts: list[float | None] = [point.count, point.zero_count]
    counts += [*point.bucket_counts, *point.positive_counts, *point.negative_counts]
    if point.monotonic:
        counts.append(point.value)
    # NaN passes: it is how Prometheus marks a series that has ended.
    if any(count < 0 or count > limits.LARGEST_COUNT for count in counts if count):
        raise ValueError(f"a count is impossible: it is negative or above {limits.LARGEST_COUNT:,}")


def check_length(length: int, limit: int) -> None:
    if length > limit:
        raise ValueError(f"a record holds more text than the limit of {limit // limits.MIB} MiB")


def check_names(attributes: Attributes, keys: Iterable[str]) -> None:
    """The model copies, joins and sorts the values of `keys`, so a few huge ones take all its memory."""
    for key in keys:
        if key in attributes and len(str(attributes[key])) > limits.NAME_LENGTH:
            raise ValueError(f"{key} is longer than the limit of {limits.NAME_LENGTH:,} characters")


def text_length(record: Span | Log | Point) -> int:
    """About how many characters the record holds, with its resource and scope."""
    origin = record.origin
    texts: list[object] = [origin.scope_name, origin.scope_version]
    maps = [record.attributes, origin.resource, origin.scope_attributes]
    if isinstance(record, Span):
        texts += [record.name, record.status_message, record.links or None]
        texts += [event.name for event in record.events]
        maps += [event.attributes for event in record.events]
    elif isinstance(record, Log):
        texts += [record.body, record.event_name, record.severity_text]
    else:
        texts += [record.name, record.unit]
    return sum(len(str(text)) for text in texts if text) + sum(map(_length, maps))


def _length(attributes: Attributes) -> int:
    return sum(map(len, attributes)) + sum(map(len, map(str, attributes.values())))
