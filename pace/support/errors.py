"""These are the errors that every command reports as one line, without a traceback."""


class UsageError(Exception):
    """The user made a mistake, which the message names."""


class PlanRejected(Exception):
    """The plan has a syntax error. The message is a whole diagnostic line."""
