"""The pipeline's stages as Dagster assets, with their checks."""
