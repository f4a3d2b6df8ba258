"""Raises an alert when a rate of errors or observations spikes."""
