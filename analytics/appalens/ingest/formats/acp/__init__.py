"""acp-runtime's log files, and the content in its records."""

from appalens.ingest.formats.acp.files import RecordReader, TranscriptReader
from appalens.ingest.formats.readers import DocumentReader, TextReader

DOCUMENT_READERS: list[type[DocumentReader]] = [RecordReader]
TEXT_READERS: list[type[TextReader]] = [TranscriptReader]
