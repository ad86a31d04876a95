"""Altair charts of results. They hold aggregates, and say so where they leave rows out."""

from appalens.report.charts.answers import chart_for
from appalens.report.charts.drawings import flows
from appalens.report.charts.incidents import incident
from appalens.report.charts.rows import bars, changes, quantiles
from appalens.report.charts.series import daily, histogram, lines

__all__ = ["bars", "changes", "chart_for", "daily", "flows", "histogram", "incident", "lines", "quantiles"]
