"""The demo and the notebooks."""

from appalens.api.base import Base


class Exploring(Base):
    pass
