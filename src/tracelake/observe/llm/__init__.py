"""The observer that asks a language model."""
