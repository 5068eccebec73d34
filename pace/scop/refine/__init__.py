"""These passes follow symbolic execution: they find arrays, private variables and live-outs, and estimate sizes."""
