"""Learned models as a compile uses them: data files, and plain Python to evaluate them."""
