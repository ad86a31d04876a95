"""Before and after: `compare(db, scope)` gives the resolved sides and one row per metric."""

from appalens.analysis.comparison.rows import Comparison, compare
from appalens.analysis.comparison.sides import Side, resolve_sides
from appalens.questions.compared import METRICS
from appalens.questions.metric import Metric, Quantity

__all__ = ["METRICS", "Comparison", "Metric", "Quantity", "Side", "compare", "resolve_sides"]
