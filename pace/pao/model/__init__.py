"""Legality: this package holds the polyhedral model of a nest, its schedules, and the checker of schedules."""
