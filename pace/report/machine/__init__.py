"""This package presents a machine description."""
