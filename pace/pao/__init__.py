"""The platform-aware optimizer (PAO) models a nest with isl, chooses its schedule, and generates guarded code."""
