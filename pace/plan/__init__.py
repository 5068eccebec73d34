"""This package holds the optimization plan and its language."""
