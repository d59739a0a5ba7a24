"""The inlining experiment: what more inlining saves, what it costs, and a plan to keep."""
