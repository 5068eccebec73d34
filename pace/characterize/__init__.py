"""pace-characterize: runs the microbenchmarks and distils their curves into a machine description."""
