"""What `greencc.load` returns: the JSON report as typed, read-only Python."""
