"""The benchmark of regret times kernels at many shapes, and fits the cost model to those times."""
