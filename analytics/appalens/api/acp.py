"""acp-runtime sessions."""

from appalens.api.base import Base


class Acp(Base):
    pass
