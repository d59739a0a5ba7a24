"""The export for the Firefox Profiler, in its processed format.

`src/types/profile.ts` defines the format in that project, whose viewer upgrades older versions.
"""
