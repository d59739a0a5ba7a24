"""Callers, names, shares and the cost of sampling, on large programs that greencc did not build."""
