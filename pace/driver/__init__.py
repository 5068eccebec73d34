"""This package is `pace-cc`: the pipeline around the native compiler, the cache of objects and the fallback.

Passing through imports `main`, `options`, `response`, `command`, `flags` and `environment`. They import nothing that
the interpreter has not already loaded: `re`, `enum`, `typing` and `subprocess` each cost about as much as its start.
"""

import resource
import sys

# Python does not notice when this limit cuts a bytecode file short, and the module could never be imported again.
if resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY:
    sys.dont_write_bytecode = True
