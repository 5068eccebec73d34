"""This package counts events in the hot regions of a profile, and infers what limits each region."""
