"""The optimization plan and its language."""
