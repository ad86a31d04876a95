"""Before and after: `compare(db, scope)` gives the resolved sides and one row per metric."""

from appalens.analysis.comparison.figures import BAD_DIRECTIONS
from appalens.analysis.comparison.rows import Comparison, compare
from appalens.analysis.comparison.sides import Side, resolve_sides

__all__ = ["BAD_DIRECTIONS", "Comparison", "Side", "compare", "resolve_sides"]
