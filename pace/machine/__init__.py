"""The machine description: what the optimizers know about caches and arithmetic."""
