"""AWP runs and audit trails."""

from appalens.api.base import Base


class Awp(Base):
    pass
