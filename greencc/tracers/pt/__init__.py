"""Decodes Intel Processor Trace, through perf, into the code that ran in each slice of time."""
