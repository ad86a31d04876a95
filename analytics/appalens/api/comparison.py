"""Before and after."""

from appalens.api.base import Base


class Comparison(Base):
    pass
