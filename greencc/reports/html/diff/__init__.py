"""The page of `diff` and `gate`."""
