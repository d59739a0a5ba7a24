"""The module name that chain files store. The code is in `greencc.experiments.tune.inline`."""
