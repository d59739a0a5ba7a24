"""Turns a profile into findings: what to change, on which line, and for how many joules."""
