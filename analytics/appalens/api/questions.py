"""The questions of a maintenance review."""

from appalens.api.base import Base


class Questions(Base):
    pass
