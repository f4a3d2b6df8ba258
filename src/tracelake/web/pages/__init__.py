"""The investigation pages."""
