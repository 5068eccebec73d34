"""This module defines the exception for a kernel that training cannot use."""


class UnsuitableKernel(Exception):
    """A kernel gives no timings to learn from. The message says why, and is stored in their place."""
