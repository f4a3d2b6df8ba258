"""Raises an alert when a rate of errors or observations spikes."""

from tracelake.alerts.raising import AlertReport, raise_alerts

__all__ = ["AlertReport", "raise_alerts"]
