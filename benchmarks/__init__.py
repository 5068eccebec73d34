"""These are the benchmarks of PACE. They are not part of the installed package."""
