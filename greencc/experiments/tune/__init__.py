"""The search for build settings that use less energy, behind `tune` and `inline`."""
