"""The pre-filter's judgement of gain gives way where the user asks for a loop. This module finds those places."""

from collections.abc import Iterator
from functools import cached_property

from pace.cfront.skim import Definition
from pace.compiler.job import Job
from pace.plan.model import Section
from pace.plan.settings import NestSettings, settings_for
from pace.scop.names import prefix_of
from pace.support.records import replace


class Overrides:
    """This class knows what `--pace-eager` and the plan ask for in one file."""

    def __init__(self, job: Job, plan: Section) -> None:
        self._job, self._plan = job, plan

    def judged(self, definition: Definition) -> Definition:
        """Returns the definition without the rules of gain, if the user asks for any of its loops."""
        if not definition.loops or definition.in_system_header:
            return definition
        name = definition.name
        general = self._settings(name, "")
        own = (self._settings(name, nest) for nest in self._named.get(prefix_of(name), ()))
        named = [one for one in own if one != general and one.optimize]
        if self._job.eager or general.search == "eager":
            return definition.on_request()
        if not named:
            return definition
        requested = definition.on_request()
        # A recorded plan names an irregular loop with no more than this, and must not start a search for a nest.
        if all(replace(one, isa=general.isa, most_threads=general.most_threads) == general for one in named):
            requested.verdict.likely_nest = definition.promising
        return requested

    def names_loop(self, function: str, loop: str) -> bool:
        """Returns whether the plan gives this loop settings of its own. Directives are meant for the PAO."""
        own = self._settings(function, loop)
        return own != self._settings(function, "") and not own.directives

    def _settings(self, function: str, nest: str) -> NestSettings:
        """Returns the settings without `search = off`, which asks for nothing."""
        found = settings_for(self._plan, self._job.source, function, nest)
        return replace(found, search="auto") if found.search == "off" else found

    @cached_property
    def _named(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for section in _nests(self._plan):
            found.setdefault(section.name.rpartition(".")[0], []).append(section.name)
        return found


def _nests(section: Section) -> Iterator[Section]:
    for inner in section.sections:
        yield from [inner] if inner.kind == "nest" else _nests(inner)
