"""This package presents the partitioner's view of an application."""
