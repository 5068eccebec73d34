"""This package prints all generated C."""
