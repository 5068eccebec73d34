"""Kept apart from the parser, so that catching the error does not import lark."""


class PlanError(Exception):
    """A plan cannot be read. The message is a whole `file:line:col: error:` line."""
