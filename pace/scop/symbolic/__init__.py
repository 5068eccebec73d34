"""Symbolic execution turns integers and pointers into polynomials in loop counters and parameters."""
