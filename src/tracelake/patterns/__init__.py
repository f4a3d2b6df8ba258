"""Groups observations into named patterns that keep their identity."""
