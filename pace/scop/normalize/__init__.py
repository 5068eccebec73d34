"""These passes bring source statements into the few forms that symbolic execution knows."""
