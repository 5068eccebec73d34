"""This package holds the machine description, which is what the optimizers know about caches, arithmetic and costs."""
