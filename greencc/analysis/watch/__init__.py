"""Live power for each thread of a running process."""
