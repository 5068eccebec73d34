"""Kernels to time, with their arguments: the benchmark suite, and a generator of more."""
