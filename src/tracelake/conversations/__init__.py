"""Segments and transcripts."""
