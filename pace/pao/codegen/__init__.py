"""Code generation turns schedules into guarded versions of a nest, and the code that chooses among them."""
