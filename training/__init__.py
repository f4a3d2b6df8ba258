"""Trains and measures the models that the local observer ships with."""

from pathlib import Path

EXAMPLES = Path(__file__).parent / "examples"
WEIGHTS = Path(__file__).parents[1] / "src" / "tracelake" / "observe" / "local" / "weights"
