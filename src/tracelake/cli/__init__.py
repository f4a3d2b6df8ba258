"""The command line. Modules here import the engine lazily, to keep --help quick."""
