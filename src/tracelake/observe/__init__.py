"""Notes what happened in each finished segment."""
