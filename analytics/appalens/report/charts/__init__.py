"""Altair charts of results. They hold aggregates, and say so where they leave rows out."""

from appalens.report.charts.answers import chart_for

__all__ = ["chart_for"]
