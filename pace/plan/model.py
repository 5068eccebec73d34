"""These records are the optimization plan as data, and each prints as its text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from pace.plan.facts import Fact
from pace.plan.format import PLAN
from pace.plan.spelling import name_or_quoted, quoted
from pace.support.records import Frozen, Placed, field

#: Only an application's plan, which may have units and facts, is of the later version.
VERSION, APPLICATION_VERSION = PLAN.versions
#: The `version` section of this name says where the loops run as the user wrote them.
ORIGINAL = "original"


class Amount(Frozen, frozen=True):
    """An amount is an affine expression: a constant plus multiples of loop counters, which are given by name."""

    constant: int = 0
    terms: tuple[tuple[str, int], ...] = ()

    def __str__(self) -> str:
        text = ""
        for name, factor in (*self.terms, *([("", self.constant)] if self.constant or not self.terms else [])):
            sign = (" - " if factor < 0 else " + ") if text else "-" * (factor < 0)
            text += sign + (name if abs(factor) == 1 and name else "*".join(filter(None, (str(abs(factor)), name))))
        return text


class Subject(Frozen, frozen=True):
    """A subject is a statement that a directive acts on. For `fuse`, `place` is its schedule in each new loop."""

    name: str
    place: tuple[Amount, ...] = ()

    def __str__(self) -> str:
        return self.name + (f"({', '.join(map(str, self.place))})" if self.place else "")


class Directive(Placed, frozen=True):
    """A directive is one transformation, written as `verb S1 S2 | S3: loop=amount, loop inside loop`."""

    verb: str
    groups: tuple[tuple[Subject, ...], ...]
    loops: tuple[tuple[str, Amount | None], ...] = ()
    inside: str = ""
    #: This is its position in the plan that was read, and 0 for PACE's own choices.
    line: int = 0
    column: int = 0
    note: str = ""

    @property
    def statements(self) -> list[str]:
        return [subject.name for group in self.groups for subject in group]

    def __str__(self) -> str:
        subjects = " | ".join(" ".join(map(str, group)) for group in self.groups)
        loops = ", ".join(name if amount is None else f"{name}={amount}" for name, amount in self.loops)
        return f"{self.verb} {subjects}{f': {loops}' * bool(loops)}{f' inside {self.inside}' * bool(self.inside)}"


class Bound(Frozen, frozen=True):
    """A bound says that the product of some loops' extents is below a limit, or else that it is at least that."""

    loops: tuple[str, ...]
    is_below: bool
    limit: int

    def __str__(self) -> str:
        return f"{' * '.join(self.loops)} {'<' if self.is_below else '>='} {self.limit}"


class When(Placed, frozen=True):
    """This is a `when` line of a version. It holds if all of its bounds do."""

    bounds: tuple[Bound, ...]
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return f"when {' and '.join(map(str, self.bounds))}"


class Section(Placed, frozen=True):
    """A section is the whole plan (of kind ""), or a `file`, `unit`, `function`, `nest` or `version` in it."""

    kind: str = ""
    name: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)
    directives: tuple[Directive, ...] = ()
    sections: tuple[Section, ...] = ()
    comments: tuple[str, ...] = ()
    line: int = 0
    facts: tuple[Fact, ...] = ()
    version: int = VERSION
    #: A `version` section runs where one of these holds.
    conditions: tuple[When, ...] = ()

    def lines(self, more: Iterable[str] = ()) -> Iterator[str]:
        """Yields the section's lines, with `more` at the end of its content."""
        inner = [f"# {' '.join(_printable(comment).split())}" for comment in self.comments]
        inner += map(str, self.conditions)
        inner += [f"set {name} = {value}" for name, value in self.settings.items()]
        inner += map(str, self.facts)
        inner += [f"{directive}{f'  # {directive.note}' * bool(directive.note)}" for directive in self.directives]
        inner += [line for section in self.sections for line in section.lines()]
        inner += more
        if not self.kind:
            yield from (f"pace-plan {self.version}", *inner)
            return
        yield f"{self.kind} {quoted(self.name) if self.kind == 'file' else name_or_quoted(self.name)} {{"
        yield from (f"  {line}" for line in inner)
        yield "}"

    def __str__(self) -> str:
        return "".join(f"{line}\n" for line in self.lines())


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
