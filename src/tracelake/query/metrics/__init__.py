"""The metrics contract."""
