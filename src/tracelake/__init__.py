"""Turns an AI agent's trace files into named, trackable patterns in Delta tables."""
