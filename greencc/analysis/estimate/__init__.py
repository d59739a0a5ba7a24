"""What a build should cost, from its binaries and an earlier run's profile. Nothing is run."""
