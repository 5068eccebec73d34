"""These passes turn loops that are marked for unrolling or vectors into register tiles and vector operations."""
