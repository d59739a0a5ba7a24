"""Fits the models to a machine's own meter."""
