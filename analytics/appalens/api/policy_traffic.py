"""A policy against the recorded conversations."""

from appalens.api.base import Base


class PolicyTraffic(Base):
    pass
