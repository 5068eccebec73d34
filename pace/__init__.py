"""PACE, the Platform-Aware Compilation Environment."""
