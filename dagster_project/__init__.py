"""Dagster's entry point: definitions, jobs, schedules and instance settings."""
