"""The maintenance review."""

from appalens.api.base import Base


class Reviewing(Base):
    pass
