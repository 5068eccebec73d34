"""Profit: this package estimates what a schedule and the original nest cost, and from which sizes the one wins."""
