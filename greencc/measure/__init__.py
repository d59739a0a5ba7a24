"""Runs series of commands and gives their profiles; builds the shipped samples."""
