"""The application-aware partitioner: from a compilation database to a plan for the whole program."""
