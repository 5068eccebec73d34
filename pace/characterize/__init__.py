"""This package runs the microbenchmarks and derives a machine description from their curves."""
