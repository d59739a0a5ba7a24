"""Answers questions about profiles, binaries and machines. Each part returns data."""
