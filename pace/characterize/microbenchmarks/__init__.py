"""These are the C programs that pace-characterize builds with the native compiler."""
