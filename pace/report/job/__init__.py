"""This package presents MPI jobs: their traffic and ranks, their placements, and their simulations."""
