"""Embedding and language models, shared by the stages."""
