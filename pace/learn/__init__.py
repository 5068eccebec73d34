"""This package holds the learned models, the code that trains them, and the programs that they are trained on."""
