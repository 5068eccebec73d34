"""These records say what the tuner chooses for one nest, and what came of trying it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from pace.plan.model import Directive, Section
from pace.plan.parse import parse_directives
from pace.runtime.profile.probes import Key
from pace.runtime.tune.trial import WHOLE


@lru_cache(maxsize=256)
def _parsed(directives: tuple[str, ...]) -> tuple[Directive, ...]:
    return parse_directives("\n".join(directives), "a trial")


class Choice(NamedTuple):
    """A choice is a nest's settings and directives. The empty choice leaves everything to the compiler."""

    settings: tuple[tuple[str, str], ...] = ()
    directives: tuple[str, ...] = ()

    def setting(self, **changes: object) -> Choice:
        """Returns the choice with these settings changed. The value "auto" removes a setting."""
        merged = dict(self.settings) | {name: str(value) for name, value in changes.items()}
        return self._replace(settings=tuple(sorted(pair for pair in merged.items() if pair[1] != "auto")))

    def parsed(self) -> tuple[Directive, ...]:
        return _parsed(self.directives)

    def as_followed(self, facts: Mapping[str, Any]) -> Choice:
        """Returns the choice with the schedule that the compiler made of it spelled out."""
        if not facts.get("directives"):
            return self
        native = facts.get("native", dict(self.settings).get("native", "auto"))
        return Choice(self.settings, tuple(facts["directives"])).setting(search="auto", isa=facts["isa"], native=native)


OFF = Choice().setting(optimize="off")


class Trial(NamedTuple):
    """A trial is a choice that was built and timed. It has no time if it failed, and `fault` then says why."""

    #: This is the name of the move that led here.
    move: str
    asked: Choice
    #: The build recorded these facts about the nest. There are none after a fault.
    facts: dict[str, Any]
    seconds: float | None
    fault: str = ""

    @property
    def followed(self) -> Choice:
        return self.asked.as_followed(self.facts)


def shape_of(directives: Iterable[str]) -> str:
    """Returns a schedule without its unrolling and its numbers, so that schedules that differ in size compare equal."""
    words = (line for line in directives if not line.startswith("unroll"))
    return "".join(letter for letter in "".join(words) if not letter.isdigit())


def plan_of(choices: Mapping[Key, Choice]) -> str:
    """Returns the text of a plan that makes these choices."""

    def section(kind: str, key: Key, inner: tuple[Section, ...] = ()) -> Section:
        choice = choices.get(key, Choice())
        return Section(kind, key[1], dict(choice.settings), choice.parsed(), inner)

    files: dict[str, list[Section]] = {}
    for key in sorted(choices.keys() - {WHOLE}):
        files.setdefault(key[0], []).append(section("nest", key))
    return str(section("", WHOLE, tuple(Section("file", name, sections=tuple(nests)) for name, nests in files.items())))
