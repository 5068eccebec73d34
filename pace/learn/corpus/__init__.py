"""The corpus holds kernels to time, with their arguments: the benchmark suite, and a generator of more."""
