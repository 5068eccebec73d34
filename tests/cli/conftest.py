"""The commands are tested on the same example as the reports."""

from tests.report.conftest import arguments, source

__all__ = ["arguments", "source"]
