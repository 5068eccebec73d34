"""This package presents results to people, as text and as HTML pages. Nothing here takes part in a build.

Every report is drawn with `kit`.
"""
