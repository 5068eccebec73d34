"""This package records the MPI calls of a job's ranks, and merges them into the profile."""
