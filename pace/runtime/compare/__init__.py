"""`pace compare` tells whether a program is faster with PACE, and whether it gives the same output."""
