"""The export for pprof."""
