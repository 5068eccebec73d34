"""This module defines the exception for a fact that does not hold."""


class UnprovenFact(Exception):
    """A fact of a plan cannot be proved for the text at hand. The message tells the user why.

    The fact is dropped with a warning. Unlike `Declined`, this keeps no nest from being optimized.
    """
