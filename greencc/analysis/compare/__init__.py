"""Runs commands in turn, and decides whether they differ."""
