"""How inline plans are found, and what `greencc inline` reports."""
