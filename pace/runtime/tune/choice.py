"""What a plan says about one nest, and what became of trying it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from pace.plan.model import Directive, Section
from pace.plan.parse import parse_directives
from pace.runtime.tune.trial import WHOLE, Key


@lru_cache(maxsize=256)
def _parsed(directives: tuple[str, ...]) -> tuple[Directive, ...]:
    return parse_directives("\n".join(directives), "a trial")


class Choice(NamedTuple):
    """The empty choice leaves everything to the compiler."""

    settings: tuple[tuple[str, str], ...] = ()
    directives: tuple[str, ...] = ()

    def setting(self, **changes: object) -> Choice:
        merged = dict(self.settings) | {name: str(value) for name, value in changes.items()}
        return self._replace(settings=tuple(sorted(pair for pair in merged.items() if pair[1] != "auto")))

    def parsed(self) -> tuple[Directive, ...]:
        return _parsed(self.directives)

    def as_followed(self, facts: Mapping[str, Any]) -> Choice:
        """The same, with the schedule that the compiler made of it spelled out."""
        if not facts.get("directives"):
            return self
        native = facts.get("native", dict(self.settings).get("native", "auto"))
        return Choice(self.settings, tuple(facts["directives"])).setting(search="auto", isa=facts["isa"], native=native)


OFF = Choice().setting(optimize="off")


class Trial(NamedTuple):
    #: The kind of change that led here.
    move: str
    asked: Choice
    #: What the build says of the nest; nothing after a fault.
    facts: dict[str, Any]
    seconds: float | None
    fault: str = ""

    @property
    def followed(self) -> Choice:
        return self.asked.as_followed(self.facts)


def shape_of(directives: Iterable[str]) -> str:
    """A schedule without its numbers."""
    words = (line for line in directives if not line.startswith("unroll"))
    return "".join(letter for letter in "".join(words) if not letter.isdigit())


def plan_of(choices: Mapping[Key, Choice]) -> str:
    def section(kind: str, key: Key, inner: tuple[Section, ...] = ()) -> Section:
        choice = choices.get(key, Choice())
        return Section(kind, key[1], dict(choice.settings), choice.parsed(), inner)

    files: dict[str, list[Section]] = {}
    for key in sorted(choices.keys() - {WHOLE}):
        files.setdefault(key[0], []).append(section("nest", key))
    return str(section("", WHOLE, tuple(Section("file", name, sections=tuple(nests)) for name, nests in files.items())))
