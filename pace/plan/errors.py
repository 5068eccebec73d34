"""This error is apart from the parser, so that catching it does not import lark."""


class PlanError(Exception):
    """A plan cannot be read. The message is a whole `file:line:col: error:` line."""
