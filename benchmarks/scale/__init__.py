"""Time and peak memory at one and at ten times, along each axis on which a job grows."""
