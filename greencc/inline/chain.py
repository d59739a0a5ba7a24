"""A chain file's search step starts `python -m greencc.inline.chain`, so this name is fixed."""

from greencc.experiments.tune.inline.chain import step

if __name__ == "__main__":
    step()
