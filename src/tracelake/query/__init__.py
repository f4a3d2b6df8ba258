"""Every read of the lake, for Python, the CLI and HTTP."""
