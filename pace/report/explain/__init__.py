"""`pace explain` shows what happened to each nest of a file."""
