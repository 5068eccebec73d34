"""`pace-cc`: command lines, the pipeline around the native compiler, the cache and the fallback.

Passing through imports `main`, `options`, `response`, `command`, `flags` and `environment`. They import nothing that
the interpreter has not already loaded: `re`, `enum`, `typing` and `subprocess` each cost about as much as its start.
"""
