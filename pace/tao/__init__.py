"""The target-aware optimizer: register tiles, vectors, scalar optimization and C text."""
