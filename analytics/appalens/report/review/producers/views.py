"""A view of a producer's own question, as a table of the review."""

from dataclasses import dataclass


@dataclass(frozen=True)
class View:
    title: str
    columns: str
    has_chart: bool = True
