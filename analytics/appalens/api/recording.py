"""Saving OTLP/HTTP requests to files."""

from appalens.api.base import Base


class Recording(Base):
    pass
