"""What the rules read from a run. It looks at machine code only in the hot functions."""
