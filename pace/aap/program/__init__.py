"""This package reads a compilation database into summaries, a call graph and an estimate of where the time goes."""
