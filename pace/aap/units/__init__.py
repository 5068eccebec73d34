"""This package groups the functions of a file into program units, which are compiled separately."""
