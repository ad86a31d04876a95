"""Incidents: the stretches in which a metric left its usual level, one for each cause."""

from appalens.analysis.incidents.causes import Incident, find_incidents
from appalens.analysis.incidents.rows import incidents, table_of
from appalens.analysis.incidents.symptoms import Symptom, load_sources

__all__ = ["Incident", "Symptom", "find_incidents", "incidents", "load_sources", "table_of"]
