"""This module applies a plan's facts to a file. Each is proved again, put behind a test, or dropped with a warning."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, reduce

from pace.aap.facts import inlining, padding
from pace.aap.facts.calls import Calls, Flow
from pace.aap.facts.errors import UnprovenFact
from pace.aap.facts.index import Index
from pace.aap.facts.intervals import Intervals
from pace.aap.facts.layouts import Layouts, layouts_of
from pace.aap.facts.no_alias import PointsTo, without_overlap_tests
from pace.aap.facts.rewriting import Replacement, renamed, replaced, text_hash
from pace.ir.effects import descend
from pace.ir.expr import Binary, Call, Const, Expr, Var
from pace.ir.nest import Input, Nest
from pace.ir.poly import at_most
from pace.ir.source import Block, Declare, Function, Invoke, Loop, Store
from pace.ir.types import INT, Int, Pointer, Symbol
from pace.plan.facts import Apart, Assume, Export, Fact, Inline, Pad, Source
from pace.scop.detect import ScopCandidate, find_candidates
from pace.support.records import Frozen, Mutable, field, replace
from pace.tao.emit import linkage
from pace.toolchain.target import Target

_MAX_AMOUNT = 4096
_AGAIN = "run `pace partition` again"


class SourceFiles(Frozen, frozen=True):
    """These are the source files that facts came from, by the plan's names for them."""

    texts: Mapping[str, str]
    #: This says why a file has no text.
    problems: Mapping[str, str]
    #: This is the name of the file that is being compiled, or "".
    own: str

    def text(self, name: str) -> str:
        if name not in self.texts:
            raise UnprovenFact(self.problems.get(name, f"the plan has no source {name}"))
        return self.texts[name]


class _FunctionFacts(Mutable):
    """These are the facts that hold in one function."""

    imported: dict[str, Function] = field(default_factory=dict)
    #: For each imported function, this names the test that it is the one that was linked.
    tests: dict[str, str] = field(default_factory=dict)
    values: dict[Symbol, int] = field(default_factory=dict)
    no_alias: list[Symbol] = field(default_factory=list)


class FileWithFacts:
    """This is a preprocessed file with the interprocedural facts of its plan applied.

    `facts` pairs each fact with the name of its function, which is "" for a fact about the whole file.
    """

    def __init__(self, text: str, target: Target, facts: Sequence[tuple[str, Fact]], sources: SourceFiles) -> None:
        self._target, self._sources = target, sources
        self._hashes = {fact.name: fact.hash for _, fact in facts if isinstance(fact, Source)}
        #: This lists each fact that was dropped, with the reason.
        self.dropped: list[tuple[Fact, str]] = []
        self._indexes: dict[str, Index] = {}
        self._names: dict[str, str] = {}
        self._known: dict[str, _FunctionFacts] = {}
        self._tests: dict[str, str] = {}
        self._aliases: dict[str, str] = {}
        self.index = Index(text, target)
        if replacements := self._padding([fact for _, fact in facts if isinstance(fact, Pad)]):
            self.index = Index(replaced(text, replacements), target)
        self._is_padded = bool(replacements)
        self._calls = Calls(self.index)
        for function, fact in facts:
            try:
                self._apply(function, fact)
            except UnprovenFact as error:
                self.dropped.append((fact, str(error)))

    @property
    def changes_the_object(self) -> bool:
        """Tells whether the facts change the object file even if no nest is optimized."""
        return self._is_padded or bool(self._aliases)

    def has_imports(self, function: str) -> bool:
        """Tells whether functions of other files can be inlined into this function."""
        return function in self._known and bool(self._known[function].imported)

    def candidates(self, name: str, eager: bool) -> list[ScopCandidate]:
        """Returns the function's SCoP candidates, with each nest guarded by the facts that it relies on.

        It raises `Declined` if the function as a whole cannot be modelled.
        """
        unit, known = self.index.unit, self._known.get(name, _FunctionFacts())
        if (function := unit.function(name)) is None:
            return []

        def lookup(callee: str) -> Function | None:
            return unit.function(callee) or known.imported.get(callee)

        def guarded(candidate: ScopCandidate) -> ScopCandidate:
            nest = candidate.nest and self._guarded(candidate.nest, function, known, lookup)
            return replace(candidate, nest=nest, inner=cache(lambda: list(map(guarded, candidate.inner()))))

        return list(
            map(guarded, find_candidates(_specialized(function, known.values), lookup, self._target, eager=eager))
        )

    def prelude(self, site: str) -> str:
        """Returns the definitions of the linkage tests that a nest's call site is the first to use."""
        wanted = [test for test in self._tests if re.search(rf"\b{test}\b", site)]
        return "".join(map(self._tests.pop, wanted))

    def finished(self, text: str) -> str:
        """Takes the text with the nests spliced in, renames the padded symbols, and appends the exported aliases."""
        return f"{renamed(text, self._names, self._target)}\n{''.join(self._aliases.values())}"

    def _index_of(self, name: str) -> Index:
        if name not in self._indexes:
            self._indexes[name] = Index(self._sources.text(name), self._target)
        return self._indexes[name]

    def _padding(self, facts: list[Pad]) -> list[Replacement]:
        own = self._sources.own or "this file"
        layouts = cache(lambda name: _layouts(self.index if name == own else self._index_of(name)))
        replacements: list[Replacement] = []
        done: set[tuple[str, int]] = set()
        suffixes: dict[str, dict[int, str]] = {}
        for fact in facts:
            try:
                group = _group(fact, {name: layouts(name) for name in fact.files or (own,)})
                members = [member for file, member in group.members if file == own]
                if not done.isdisjoint(keys := {(member.name, member.position) for member in members}):
                    raise UnprovenFact("it is padded already")
            except UnprovenFact as error:
                self.dropped.append((fact, str(error)))
                continue
            done |= keys
            replacements += padding.padded(self.index, members, fact.amounts)
            for member in (member for member in members if not member.is_static):
                suffixes.setdefault(member.name, {})[member.position] = padding.name_suffix(member, fact.amounts)
        self._names = {name: name + "".join(parts[at] for at in sorted(parts)) for name, parts in suffixes.items()}
        return replacements

    def _apply(self, function: str, fact: Fact) -> None:
        if isinstance(fact, Export):
            if fact.function in self._names:
                raise UnprovenFact("it takes a padded array")
            digest = inlining.import_function(self.index, fact.function).digest
            self._aliases[fact.function] = linkage.digest_alias(fact.function, digest)
        elif isinstance(fact, Inline | Assume | Apart):
            if (flow := self._calls.flow(function)) is None:
                raise UnprovenFact(f"the file has no function {function} that PACE can read")
            known = self._known.setdefault(function, _FunctionFacts())
            if isinstance(fact, Inline):
                self._inline(fact, flow, known)
            elif isinstance(fact, Assume):
                self._assume(fact, flow, known)
            else:
                parameters = [_parameter(flow, name, Pointer) for name in dict.fromkeys(fact.parameters)]
                if not PointsTo(self._calls).are_disjoint(flow, parameters):
                    raise UnprovenFact("the calls in this file do not prove it")
                known.no_alias = parameters

    def _inline(self, fact: Inline, flow: Flow, known: _FunctionFacts) -> None:
        index, name = self.index, fact.function
        if name in index.functions or name not in index.callable:
            raise UnprovenFact(f"this file defines {name} itself, or does not declare it")
        if index.declaring[name][0].tokens.spans[0][0] > flow.function.start:
            raise UnprovenFact(f"{name} is not declared before {flow.function.name}")
        callee = inlining.import_function(self._index_of(fact.file), name)
        if hidden := sorted(callee.library_calls & index.statics):
            raise UnprovenFact(f"{name} calls the library's {hidden[0]}, which a static of this file hides")
        known.imported |= inlining.with_unique_names(callee, fact.file)
        known.tests[name] = test = f"linked_{callee.digest}"
        self._tests[index.unit.prefix + test] = linkage.linkage_test(index.unit.prefix + test, name, callee.digest)

    def _assume(self, fact: Assume, flow: Flow, known: _FunctionFacts) -> None:
        parameter = _parameter(flow, fact.parameter, Int)
        assert isinstance(parameter.type, Int)
        if not parameter.type.lowest <= fact.value <= parameter.type.highest:
            raise UnprovenFact(f"{fact.parameter} cannot hold that value")
        for file in fact.files:
            if text_hash(self._sources.text(file)) != self._hashes.get(file):
                raise UnprovenFact(f"{file} has changed; {_AGAIN}")
        known.values[parameter] = fact.value

    def _guarded(
        self, nest: Nest, function: Function, known: _FunctionFacts, lookup: Callable[[str], Function | None]
    ) -> Nest:
        """Guards the nest, so that it loads nothing and skips the fast path unless the facts hold at run time."""
        nest = without_overlap_tests(nest, known.no_alias) if known.no_alias else nest
        tests: list[Expr] = [Binary("==", Var(one), Const(value, one.type), INT) for one, value in known.values.items()]
        tests += [
            Call(f".{known.tests[name]}", (), INT) for name in _callees(nest, function, lookup) if name in known.tests
        ]
        if not tests:
            return nest
        holds = Symbol("facts_hold")
        guard = Input(holds, reduce(lambda left, right: Binary("&&", left, right, INT), tests))
        # The second input only makes sure that the guard is tested, and before any that follows it.
        forced = Input(Symbol("facts_tested", INT), Const(1, INT), at_most(1, holds))
        return replace(
            nest,
            inputs=(guard, forced, *nest.inputs),
            spellings={**nest.spellings, **{parameter: parameter.name for parameter in known.values}},
            size_estimates={**nest.size_estimates, holds: 1},
        )


def _layouts(index: Index) -> Layouts:
    calls = Calls(index)
    return layouts_of(calls, Intervals(calls))


def _group(fact: Pad, files: Mapping[str, Layouts]) -> padding.Group:
    home = next(iter(files))
    for group in padding.groups_of(files):
        if any(file == home and member.name == fact.array for file, member in group.arrays):
            if group.obstacle:
                raise UnprovenFact(f"its layout could be observed ({group.obstacle})")
            if not fact.files and not group.is_private:
                raise UnprovenFact("other files could use it, or a function that it is passed to")
            if len(fact.amounts) != len(group.members[0][1].extents) or max(fact.amounts) > _MAX_AMOUNT:
                raise UnprovenFact(f"it needs an amount of at most {_MAX_AMOUNT} for each extent but the first")
            return group
    raise UnprovenFact(f"{home} defines no such array of numbers with several constant extents")


def _parameter(flow: Flow, name: str, kind: type[Int | Pointer]) -> Symbol:
    parameter = flow.visible_parameters.get(name)
    if parameter is None or not isinstance(parameter.type, kind):
        what = "an integer" if kind is Int else "a pointer"
        raise UnprovenFact(f"{name} is not {what} parameter that keeps its value")
    return parameter


def _specialized(function: Function, values: Mapping[Symbol, int]) -> Function:
    """Turns the parameters with known values into variables with one store, whose values extraction propagates."""
    at = function.location
    stores = [
        s for one, value in values.items() for s in (Declare(one, at), Store(Var(one), Const(value, one.type), at))
    ]
    parameters = tuple(one for one in function.parameters if one not in values)
    return replace(function, parameters=parameters, body=(*stores, *function.body))


def _callees(nest: Nest, function: Function, lookup: Callable[[str], Function | None]) -> Iterator[str]:
    """Yields the functions that were inlined into the nest."""
    loops = (one for one in descend(function.body) if isinstance(one, Loop))
    blocks: list[Block] = [(one,) for one in loops if nest.span.start <= one.span.start < nest.span.end]
    seen: set[str] = set()
    while blocks:
        for call in descend(blocks.pop()):
            if isinstance(call, Invoke) and call.callee not in seen:
                seen.add(call.callee)
                yield call.callee
                callee = lookup(call.callee)
                blocks += [callee.body] if callee else []
