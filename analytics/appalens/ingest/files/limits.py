"""Bounds on what ingest reads, so that a damaged or hostile file is refused quickly and in bounded memory."""

MIB = 2**20

MESSAGE_BYTES = 128 * MIB  # one line, JSON document or protobuf message, decompressed
WIDE_MESSAGE_BYTES = 96 * MIB  # one with an emoji, for which Python takes four bytes a character
MESSAGE_VALUES = 6_000_000  # in one JSON document; 80 MB of APPA's spans have under 5 million
MESSAGE_RECORDS = 1_000_000  # in one OTLP request
RECORD_TEXT = 16 * MIB  # characters in one record with its resource, or in one field of content
NAME_LENGTH = 65_536  # characters in a tool's name, an id or another attribute that has a column of its own
DOCUMENT_TEXT = 40 * MIB  # `appa yell` writes up to 32 MiB
RECORD_FIELDS = 1_000_000  # in one protobuf record, at all depths
SPAN_EVENTS = 100_000  # events and links of one span
VALUE_DEPTH = 32  # arrays and maps inside an attribute value
COMPRESSION_LAYERS = 3  # an archive is a layer too
EXPANSION = 200  # a compressed file may grow by this factor,
EXPANDED_BYTES = 512 * MIB  # or to this size, whichever is more
REPETITION = 20  # each record repeats its resource, so their text may be this many times the file's
TEXT_LINES = 3_000_000  # in a text format other than JSON,
LINES_PER_BYTE = 5  # or this many for each byte of the file, whichever is more
ARCHIVE_MEMBERS = 100_000
LOG_WRITERS = 10_000  # containers or processes in one log
UNKNOWN_RECORDS = 1_000  # this many unreadable records before any readable one, and a file is given up
LARGEST_COUNT = 10**12  # of a producer's own instrument; other programs count bytes or nanoseconds
LATEST_NS = 2**63  # in the year 2262, where a signed count of nanoseconds ends

TOO_LARGE = (
    f"a message is larger than the limit of {MESSAGE_BYTES // MIB} MiB or {MESSAGE_VALUES:,} values; "
    "export smaller batches"
)
TOO_WIDE = f"a line with emoji is over the limit of {WIDE_MESSAGE_BYTES // MIB} MiB; export smaller batches"
OUT_OF_MEMORY = "it needs more memory than there is; unpack or split it"
TOO_MANY_RECORDS = f"a request has more than the limit of {MESSAGE_RECORDS:,} records; export smaller batches"


def has_too_many_values(json_text: bytes) -> bool:
    """Whether parsing could take too much memory. Marks inside strings are counted too."""
    return len(json_text) > MESSAGE_VALUES and count_values(json_text) > MESSAGE_VALUES


def count_values(json_text: bytes) -> int:
    return sum(json_text.count(mark) for mark in (b"{", b"[", b","))
