"""Altair charts of results. They hold aggregates, and say so where they leave rows out."""

from appalens.report.charts.drawings import chart_for, flows
from appalens.report.charts.rows import bars, changes, quantiles
from appalens.report.charts.series import daily, histogram, incident, lines

__all__ = ["bars", "changes", "chart_for", "daily", "flows", "histogram", "incident", "lines", "quantiles"]
