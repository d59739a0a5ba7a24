"""Energy for each unique basic block, over many profiles, and how well that predicts whole runs."""
