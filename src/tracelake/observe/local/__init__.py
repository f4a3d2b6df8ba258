"""The observer that needs no API key."""
