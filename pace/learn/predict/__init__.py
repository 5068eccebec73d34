"""A compile uses learned models through this package. They are data files, and plain Python evaluates them."""
