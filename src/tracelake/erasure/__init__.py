"""Removes people, and data past its retention period, from every table and every old file."""
