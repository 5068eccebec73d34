"""This package holds all that knows the native compiler: its name, its flags, its macros and how to run it."""
