"""This package decides legality. It holds the polyhedral model of a nest, its schedules, and their checker."""
