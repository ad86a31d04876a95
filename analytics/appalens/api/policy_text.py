"""Questions about a policy's text, and drafts of changes to it."""

from appalens.api.base import Base


class PolicyText(Base):
    pass
