"""These helpers apply facts to small texts, in process."""

from pace.compiler.job import Neighbour
from pace.compiler.parsed import ParsedFile
from tests.optimizing import job_for


def job_with(text, facts, function="f", file_facts="", **sources):
    """Each keyword gives the text of the file `KEYWORD.c`."""
    plan = f'pace-plan 2\nfile "test.c" {{\n{file_facts}\nfunction {function} {{\n{facts}\n}}\n}}\n'
    neighbours = [Neighbour("test.c", is_own=True), *(Neighbour(f"{name}.c", one) for name, one in sources.items())]
    return job_for(text, plan, eager=True, neighbours=tuple(neighbours))


def dropped(job):
    """Returns why facts were dropped, or "" if none was."""
    return "\n".join(ParsedFile(job).warnings())
