"""Picks the observer that the settings ask for."""

from tracelake.observe.findings import Observer
from tracelake.observe.local.observer import LocalObserver
from tracelake.run import Run


def choose_observer(run: Run, waiting_spans: int, waiting_segments: int) -> Observer:
    """Called once a run, with the size of the work ahead."""
    return LocalObserver()
