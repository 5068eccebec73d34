"""Benchmarks of PACE. They are not part of the installed package."""
