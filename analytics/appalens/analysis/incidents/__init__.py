"""Incidents: the stretches in which a metric left its usual level, one for each cause."""

from appalens.analysis.incidents.causes import Incident, find_incidents
from appalens.analysis.incidents.rows import incidents, table_of
from appalens.analysis.incidents.symptoms import Symptom

__all__ = ["Incident", "Symptom", "find_incidents", "incidents", "table_of"]
