"""`pace profile` runs a program under the sampler, and attributes its time to functions and nests."""
