"""Looks for APPA's names in text from which no record was read, so that the user is warned of the loss."""

import re

# Back ends may write the dots as underscores. A name in backticks is documentation, not a record.
_RECORD_NAMES = r"""
    (?<!`)appa[._](?:policy[._](?:check|decision) | external[._](?:call|completed) | runtime[._]failure
        | (?:hook|remedy)(?:[._]completed|(?![\w.])) | yell[._](?:report|snapshot))
  | (?<!`)(?:policy\ check|external\ call)\ completed
"""
_ATTRIBUTE_NAMES = r"(?<!`)appa[._](?:event[._]name | outcome | trajectory[._](?:root|id) | tool[._]name)"

# Another program's record may be tagged with APPA's attributes, so in a record only the names count.
_IN_RECORD = re.compile(_RECORD_NAMES, re.VERBOSE)
_IN_FILE = re.compile(f"{_RECORD_NAMES} | {_ATTRIBUTE_NAMES}".encode(), re.VERBOSE)

LONGEST = 40  # no match is longer
EXPORT_INSTEAD = "export OTLP instead, with the Collector's file exporter or `appalens record`"
HELD = "it holds APPA's records"


class Watch:
    """Looks for APPA's names in a file's bytes as they pass."""

    def __init__(self) -> None:
        self.seen = False
        self._tail = b""

    def look_at(self, block: bytes) -> None:
        if not self.seen:
            joined = self._tail + block
            self.seen, self._tail = speaks_of_records(joined), joined[-LONGEST:]


def names_a_record(text: str) -> bool:
    """Whether a line, or a part of another record, names one of APPA's spans or events."""
    # The plain searches are much the faster, and settle nearly all text.
    return ("appa" in text or " completed" in text) and _IN_RECORD.search(text) is not None


def speaks_of_records(data: bytes) -> bool:
    """Whether a piece of a file names one of APPA's spans or events, or the attributes of one."""
    return (b"appa" in data or b" completed" in data) and _IN_FILE.search(data) is not None
