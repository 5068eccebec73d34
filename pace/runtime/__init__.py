"""C that generated code calls."""
