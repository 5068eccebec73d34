"""This package finds the static control parts (SCoPs) of C functions, and extracts them as affine nests."""
