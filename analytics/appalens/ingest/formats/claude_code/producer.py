"""Claude Code as a producer. It sends no spans or logs that appalens reads, only its transcripts."""

from appalens.ingest.records.producer import Producer

CLAUDE_CODE = Producer(
    name="claude-code",
    label="Claude Code",
    times_decisions=False,
    latency_note="Claude Code's transcripts do not say how long a permission took, so they have no latency.",
)
