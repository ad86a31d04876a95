"""Bounds on what ingest reads, so that a damaged or hostile file is refused quickly."""

MIB = 2**20

MESSAGE_BYTES = 256 * MIB  # one line, JSON document or protobuf message, decompressed
VALUE_DEPTH = 32  # arrays and maps inside an attribute value
COMPRESSION_LAYERS = 3
EXPANSION = 200  # a compressed file may grow by this factor,
EXPANDED_BYTES = 512 * MIB  # or to this size, whichever is more
UNKNOWN_RECORDS = 1_000  # this many unreadable records before any readable one, and a file is given up

TOO_LARGE = f"a message is larger than the limit of {MESSAGE_BYTES // MIB} MiB; export smaller batches"
