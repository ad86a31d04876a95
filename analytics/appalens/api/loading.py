"""Loading files into the store, and exporting from it."""

from appalens.api.base import Base


class Loading(Base):
    pass
