"""This package describes a cluster, places the ranks of an MPI program on it, and simulates the run."""
