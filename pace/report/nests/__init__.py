"""This package loads a file's nests and describes them in words, for `pace explain` and `pace query`."""
