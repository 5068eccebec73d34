"""The pre-filter's judgement of gain gives way where the user asks for a loop. This module finds those places."""

from collections.abc import Iterator
from functools import cached_property

from pace.cfront.skim import Definition
from pace.compiler.job import Job
from pace.plan.model import Section
from pace.plan.settings import settings_for
from pace.scop.names import prefix_of


class Overrides:
    """This class knows what `--pace-eager` and the plan ask for in one file."""

    def __init__(self, job: Job, plan: Section) -> None:
        self._job, self._plan = job, plan

    def judged(self, definition: Definition) -> Definition:
        """Returns the definition without the rules of gain, if the user asks for any of its loops."""
        if not definition.loops or definition.in_system_header:
            return definition
        nests = ["", *self._named.get(prefix_of(definition.name), ())]
        general, *own = (settings_for(self._plan, self._job.source, definition.name, nest) for nest in nests)
        is_named = any(one != general and one.optimize for one in own)
        return definition.on_request() if self._job.eager or general.search == "eager" or is_named else definition

    def names_loop(self, function: str, loop: str) -> bool:
        """Returns whether the plan gives this loop settings of its own. Directives are meant for the PAO."""
        general, own = (settings_for(self._plan, self._job.source, function, nest) for nest in ("", loop))
        return own != general and not own.directives

    @cached_property
    def _named(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for section in _nests(self._plan):
            found.setdefault(section.name.rpartition(".")[0], []).append(section.name)
        return found


def _nests(section: Section) -> Iterator[Section]:
    for inner in section.sections:
        yield from [inner] if inner.kind == "nest" else _nests(inner)
