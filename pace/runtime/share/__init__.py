"""This package is `pace run`, through which the jobs of one user share the cores of a machine."""
