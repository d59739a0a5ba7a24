"""What one call of each function should cost, from a binary alone. Nothing is run."""
