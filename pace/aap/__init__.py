"""The application-aware partitioner analyses the whole program, and writes a plan for it."""
