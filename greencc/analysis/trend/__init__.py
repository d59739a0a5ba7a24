"""Energy over commits: the series in some profiles, and where each stepped or crept."""
