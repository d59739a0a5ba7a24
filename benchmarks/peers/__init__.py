"""greencc beside plain clang, perf, -fprofile-generate and callgrind, on real programs."""
