"""This package holds what every layer may use: errors, files, the cache, child processes and English phrases."""
