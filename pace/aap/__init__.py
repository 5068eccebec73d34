"""The application-aware partitioner: finds the loop nests of C functions and models them as affine nests."""
