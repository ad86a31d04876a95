"""AWP's workflow folders and audit trails, and the content in its records."""

from appalens.ingest.formats.awp.audit import AuditReader
from appalens.ingest.formats.awp.runs import RecordReader, RunFileReader
from appalens.ingest.formats.readers import DocumentReader, TextReader

DOCUMENT_READERS: list[type[DocumentReader]] = [RecordReader]
TEXT_READERS: list[type[TextReader]] = [AuditReader, RunFileReader]
