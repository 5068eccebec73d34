"""`pace tune` searches for plans by building and running a program."""
