"""This module turns statements into closures that never wait for another rank.

They serve for code without communication, and for code that may or may not run. Its MPI calls then only note which
traffic is uncertain. A branch on an unknown value runs both ways, and the paths are merged where they meet again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Protocol

from pace.aap.traffic import limits
from pace.aap.traffic.expressions import Evaluate, Expressions, operations
from pace.aap.traffic.loops import LocalLoop, Run, shape_of
from pace.aap.traffic.memory import NOT_TAKEN, POSSIBLE, Mode
from pace.aap.traffic.program import File
from pace.aap.traffic.state import RESULT, RETURN, Frame, Path, Signal
from pace.aap.traffic.values import Value, known, present, truth
from pace.ir.effects import addressed, descend, expressions
from pace.ir.expr import Const, Load, Var
from pace.ir.reasons import Construct
from pace.ir.source import Block, Declare, Foreign, If, Invoke, Jump, Loop, Span, Statement, Store
from pace.ir.types import INT, Symbol
from pace.support.records import replace


class Linker(Protocol):
    """The linker gives meaning to what a function names outside itself."""

    def static(self, file: File, symbol: Symbol) -> Evaluate: ...
    def call(self, file: File, call: Invoke, arguments: list[Evaluate]) -> Run: ...
    def foreign(self, code: Foreign, statements: Statements) -> Run: ...
    def fails(self, file: File, block: Block) -> bool: ...


def label_of(statement: Statement) -> str | None:
    is_label = isinstance(statement, Foreign) and statement.cause.kind is Construct.LABEL
    return statement.words[0] if is_label and isinstance(statement, Foreign) else None


def sections(block: Block) -> Iterator[tuple[str | None, Block]]:
    """Yields the parts of a block between its labels, each with the label that precedes it."""
    cuts = [at for at, one in enumerate(block) if label_of(one)]
    for start, end in zip([-1, *cuts], [*cuts, len(block)], strict=True):
        yield label_of(block[start]) if start >= 0 else None, block[start + 1 : end]


def repeats(frame: Frame, signal: Signal, labels: set[str | None]) -> bool:
    """Returns whether a block with these labels must be entered again, for a goto that leads backwards."""
    for label in labels & frame.paths.keys():
        del frame.paths[label]
        frame.rank.give_up(f"it is unknown how often the goto to {label} is taken")
    frame.rank.step()
    return signal is not None and signal in labels


def fork(frame: Frame, other: Run, mode: Mode) -> Path | None:
    """Runs one way of an uncertain branch, and returns its path unless that jumps. The other way can then run."""
    values, before = frame.values.copy(), frame.memory.mode
    frame.enter()
    frame.memory.mode = max(before, mode)
    if signal := other(frame):
        frame.set_aside(signal)
    path = Path(frame.values, frame.memory.mode)
    frame.values, frame.memory.mode, frame.memory.uncertain = values, before, frame.memory.serial
    return None if signal else path


def rejoin(frame: Frame, first: Path | None, signal: Signal) -> Signal:
    """Ends the second way of an uncertain branch."""
    if first:
        frame.set_aside(None, first)
    signal = frame.resume(frame.gather(signal, None))
    frame.leave()
    return signal


class Statements:
    """This class translates the statements of one function."""

    def __init__(self, linker: Linker, file: File, name: str, body: Block) -> None:
        self.linker, self.file, self._name = linker, file, name
        self._automatic = {one.symbol for one in descend(body) if isinstance(one, Declare)}
        self._in_memory = addressed(body)
        self.translate = Expressions(file, self.address_of)
        self._signals = count(1, 2)
        self._ends: list[int] = []
        #: Each statement and block is translated once, under its `id`.
        self._runs: dict[int, Run] = {}
        self.loops: dict[int, LocalLoop] = {}

    def is_object(self, symbol: Symbol) -> bool:
        """Returns whether the variable is in memory, as far as the modelled code can tell."""
        if symbol in self._in_memory or symbol in self.file.details.initializers:
            return True
        return getattr(self.file.index.unit.entity(symbol.name), "symbol", None) is symbol

    def address_of(self, symbol: Symbol) -> Evaluate:
        return self.translate(Var(symbol)) if symbol in self._automatic else self.linker.static(self.file, symbol)

    def block(self, block: Block) -> Run:
        if len(parts := [(label, self._sequence(part)) for label, part in sections(block)]) == 1:
            return parts[0][1]
        labels = {label for label, _ in parts[1:]}

        def labelled(frame: Frame) -> Signal:
            signal: Signal = None
            while True:
                for label, run in parts:
                    signal = (frame.gather(signal, label) if label else signal) or run(frame)
                if not repeats(frame, signal, labels):
                    return signal

        return labelled

    def effective(self, block: Block) -> tuple[list[Statement], float]:
        """Returns the statements that have an effect, and the operations of the block without those inside it."""
        kept = [one for one in block if not isinstance(one, Declare) or one.symbol in self._in_memory]
        return kept, sum(operations(expr) for one in block if not isinstance(one, Loop) for expr in expressions(one))

    def repeated(self, frame: Frame, code: Foreign, blocks: list[Run]) -> Signal:
        """Gives the effect of blocks that may run any number of times, as those of an OpenMP region do."""

        def each(frame: Frame) -> Signal:
            for block in blocks:
                if signal := block(frame):
                    frame.set_aside(signal)
            return None

        frame.rank.doubt = code.location, f"it is unknown how often the code in {code.cause} runs"
        body = tuple(one for block in code.blocks for one in block)
        loop = Loop((), (), Const(1, INT), body, (), code.location, Span(0, 0))
        shape = shape_of(loop, next(self._signals), self.translate, lambda: 1, "")
        return LocalLoop(replace(shape, counter=None), lambda frame: None, each, lambda frame: None).summarize(frame)

    def _sequence(self, block: Block) -> Run:
        kept, work = self.effective(block)
        runs = list(map(self.statement, kept))

        def sequence(frame: Frame) -> Signal:
            if frame.memory.mode is not NOT_TAKEN:
                frame.rank.work += work
            for run in runs:
                if signal := run(frame):
                    return signal
            return None

        return sequence

    def statement(self, statement: Statement) -> Run:
        if id(statement) not in self._runs:
            self._runs[id(statement)] = self._statement(statement)
        return self._runs[id(statement)]

    def _statement(self, statement: Statement) -> Run:
        translate = self.translate
        match statement:
            case Declare(symbol):
                size = translate.size(symbol.type)
                return _assignment(symbol.serial, lambda frame: frame.memory.allocate(known(size(frame))))
            case Store(Var(symbol), value):
                return _assignment(symbol.serial, translate(value))
            case Store(Load(address, kind), value):
                where, what, (length, is_real) = translate(address), translate(value), translate.access(kind)
                return lambda frame: frame.memory.store(where(frame), what(frame), length, is_real)
            case Invoke(_, _, arguments):
                return self.linker.call(self.file, statement, list(map(translate, arguments)))
            case If():
                return self._branch(statement)
            case Loop():
                return self._loop(statement)
            case Jump("return", value):
                return _assignment(RESULT, translate(value) if value else lambda frame: None, RETURN)
            case Jump(keyword):
                signal = self._ends[-1] + (keyword == "continue")
                return lambda frame: signal
            case Foreign(cause, words=("goto", label)) if cause.kind is Construct.GOTO:
                return lambda frame: label
        assert isinstance(statement, Foreign)
        return self.linker.foreign(statement, self)

    def condition(self, branch: If) -> Callable[[Frame], Value]:
        """Returns the branch's choice. Where that is not known, it does not choose a way that ends in a failure."""
        condition = self.translate(branch.condition)
        then, otherwise = self._fails(branch.then), self._fails(branch.otherwise)
        if then == otherwise:
            return lambda frame: truth(condition(frame))
        return lambda frame: choice if type(choice := truth(condition(frame))) is bool else otherwise

    def _fails(self, block: Block) -> bool:
        match block:
            case (*rest, Jump("return", Const(status))) if self._name == "main" and status:
                return not any(isinstance(one, Jump) for one in descend(rest))
        return self.linker.fails(self.file, block)

    def _branch(self, branch: If) -> Run:
        condition, ways = self.condition(branch), (self.block(branch.otherwise), self.block(branch.then))
        doubt = branch.location, "the branch depends on unknown data"

        def run(frame: Frame) -> Signal:
            if type(choice := condition(frame)) is bool:
                return ways[choice](frame)
            rank, memory = frame.rank, frame.memory
            mode, work, before = memory.mode, rank.work, rank.doubt
            rank.doubt = doubt
            if choice is None:
                signal = _both_ways(frame, ways)
                rank.work = (work + rank.work) / 2
            else:
                first = fork(frame, ways[not present(choice)], NOT_TAKEN)
                signal = rejoin(frame, first, ways[present(choice)](frame))
            rank.is_work_estimated |= mode is not NOT_TAKEN and (bool(frame.paths) or rank.work - work > _NEGLIGIBLE)
            rank.doubt = doubt if frame.paths else before
            return signal

        return run

    def _loop(self, loop: Loop) -> Run:
        end, start = next(self._signals), self.block(loop.start)
        source = "the model" if self.file.model else "the default"
        shape = shape_of(loop, end, self.translate, partial(self.file.likely_trips, self._name, loop), source)
        self._ends.append(end)
        test, body, step = self.block(loop.test), self.block(loop.body), self.block(loop.step)
        self._ends.pop()
        rest = self.loops[id(loop)] = LocalLoop(shape, test, body, step)
        return lambda frame: start(frame) or rest(frame)


#: A branch on data whose ways have so few operations does not make the work an estimate.
_NEGLIGIBLE = limits.DIVISION_OPERATIONS


def _both_ways(frame: Frame, ways: tuple[Run, Run]) -> Signal:
    """Runs both ways as equally likely. The path that comes out at the end is as likely as the branch itself."""
    mode = frame.memory.mode
    first = fork(frame, ways[0], POSSIBLE)
    frame.memory.mode = max(mode, POSSIBLE)
    signal = rejoin(frame, first, ways[1](frame))
    frame.memory.mode = mode
    return signal


def _assignment(key: int, value: Evaluate, signal: Signal = None) -> Run:
    def assign(frame: Frame) -> Signal:
        frame.values[key] = value(frame)
        return signal

    return assign
