"""This package decides where a schedule keeps its data: packed operands, private variables and scratch memory."""
