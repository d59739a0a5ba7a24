"""Decides whether a change made a program use more energy than a limit allows."""
