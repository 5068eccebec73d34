"""This package presents a profile."""
