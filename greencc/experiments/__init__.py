"""Searches and predictions that build on all the rest."""
