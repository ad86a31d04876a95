"""Exports of telemetry back ends, and of other tools that do not write OTLP."""

from appalens.ingest.readers import DocumentReader, TextReader

DOCUMENT_READERS: list[type[DocumentReader]] = []
TEXT_READERS: list[type[TextReader]] = []
