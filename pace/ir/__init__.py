"""Immutable typed trees: C functions (`source`), affine nests (`nest`), and what both are made of."""
