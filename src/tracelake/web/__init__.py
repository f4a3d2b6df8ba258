"""The HTTP API and the investigation pages."""
