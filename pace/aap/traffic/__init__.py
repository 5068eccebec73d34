"""This package predicts the traffic and the work of an MPI program by interpreting it with its data unknown."""
