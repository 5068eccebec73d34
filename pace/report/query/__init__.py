"""`pace query` answers questions about a file's nests."""
