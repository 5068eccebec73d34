"""This module gives meaning to calls and to objects of static storage, across the files of a program."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property, partial
from inspect import isgeneratorfunction
from itertools import pairwise

from pace.aap.traffic import limits
from pace.aap.traffic.expressions import Evaluate
from pace.aap.traffic.library import LIBRARY, is_harmless
from pace.aap.traffic.loops import Run
from pace.aap.traffic.memory import POSSIBLE, TAKEN, characters
from pace.aap.traffic.mpi.functions import COMMUNICATING, FUNCTIONS, is_local, predefined
from pace.aap.traffic.program import Definition, File, Program
from pace.aap.traffic.state import EXIT, FAILURE, RESULT, RETURN, Frame, Path, Rank, Signal, place
from pace.aap.traffic.statements import Statements
from pace.aap.traffic.values import EVERYWHERE, Address, Region, Value, known
from pace.cfront.parser import Unsupported
from pace.cfront.scope import Variable
from pace.cfront.tokens import is_name
from pace.cfront.typer import FUNCTION
from pace.ir.effects import descend
from pace.ir.expr import Cast, Const, Expr, Member
from pace.ir.reasons import Construct
from pace.ir.source import Block, Declined, Foreign, Invoke, Jump, Location
from pace.ir.types import ArrayOf, Float, Int, Pointer, Symbol
from pace.support.errors import UsageError

_EXITS = frozenset({"exit", "_exit", "_Exit", "quick_exit"})
_FAILURES = frozenset({"abort", "MPI_Abort", "__assert_fail", "err", "errx", "__builtin_trap", "__builtin_unreachable"})
#: After these, code may run at any time. Without them, a volatile object is like any other.
_ASYNCHRONOUS = frozenset({"pthread_create", "fork", "longjmp", "signal", "sigaction"})
_CHANGES = frozenset({"=", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="})
#: This makes a call with the values of its arguments, and stores the result in the frame.
Call = Callable[[Frame, Sequence[Value]], Signal]


class Routine:
    """A routine is a function of the program, which is translated when it is first called."""

    def __init__(self, linker: Linker, definition: Definition) -> None:
        self.definition, self._linker = definition, linker
        flow = definition.file.calls.flow(definition.name)
        self.function = flow.function if flow else None
        self.body = self.function.body if self.function else ()
        self._keys = [one.serial for one in self.function.parameters] if self.function else []
        self._is_summarized = False

    @cached_property
    def statements(self) -> Statements:
        return Statements(self._linker, *self.definition, self.body)

    @cached_property
    def _run(self) -> Run:
        return self.statements.block(self.body)

    def translated(self) -> Statements:
        """Returns the statements, of which all have their closures."""
        assert self._run is not None
        return self.statements

    def enter(self, rank: Rank, arguments: Sequence[Value]) -> Frame:
        frame = Frame(rank, dict(zip(self._keys, arguments, strict=False)), self)
        rank.frames.append(frame)
        for variadic in arguments[len(self._keys) :]:
            rank.memory.escape(variadic)
        if not self.function:
            try:
                self.definition.file.index.unit.function(self.definition.name)
            except Declined as declined:
                rank.give_up(f"{self.definition.name} cannot be read: {declined.reason}", declined.location)
        return frame

    def leave(self, frame: Frame, signal: Signal, caller: Frame, result: int | None) -> Signal:
        """Merges the paths that return, and hands those that end the process to the caller."""
        frame.rank.frames.pop()
        if frame.paths or signal not in (None, RETURN):
            signal = frame.resume(frame.gather(signal or RETURN, RETURN))
            if isinstance(signal, str) or frame.paths.keys() - {EXIT}:
                frame.rank.give_up(f"{self.definition.name} has a goto into a block, which is not followed")
            if EXIT in frame.paths:
                caller.set_aside(EXIT, Path({}, frame.paths[EXIT].mode))
        if result is not None:
            caller.values[result] = frame.values.get(RESULT)
        return signal if signal in (EXIT, FAILURE) else None

    def call(self, result: int | None, caller: Frame, arguments: Sequence[Value]) -> Signal:
        rank = caller.rank
        rank.burn(limits.CALL_FUEL)
        if any(frame.owner is self for frame in rank.frames):
            rank.step()
            rank.recursions += 1
            is_long = (
                rank.recursions > limits.SHORT_NEST + rank.fuel // limits.CALL_FUEL
                or len(rank.frames) > limits.MOST_CALL_DEPTH
            )
            if is_long or caller.memory.mode or caller.paths or caller.depth:
                rank.job.lacked_fuel |= is_long
                self.summarize(result, caller, arguments)
                return None
        frame = self.enter(rank, arguments)
        return self.leave(frame, self._run(frame), caller, result)

    def summarize(self, result: int | None, caller: Frame, arguments: Sequence[Value]) -> None:
        """Gives the effect of any number of calls with unknown arguments."""
        rank, memory = caller.rank, caller.memory
        for value in arguments:
            memory.escape(value)
        if result is not None:
            caller.values[result] = None
        if self._is_summarized:
            return
        mode, serial, oldest = memory.mode, memory.serial, memory.oldest_change
        self._is_summarized = rank.is_work_estimated = True
        caller.enter()
        try:
            memory.oldest_change = 0
            while memory.oldest_change <= serial:
                rank.step()
                memory.mode, memory.oldest_change = max(mode, POSSIBLE), serial + 1
                frame = self.enter(rank, [None] * len(self._keys))
                if self.leave(frame, self._run(frame), caller, None) == EXIT:
                    caller.set_aside(EXIT, Path({}, memory.mode))
                oldest = min(oldest, memory.oldest_change)
        finally:
            self._is_summarized = False
        memory.mode, memory.oldest_change = mode, oldest
        caller.leave()


class Linker:
    """The linker finds the routine, the model or the object behind each name."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.routine = cache(partial(Routine, self))
        self._initializer = cache(self._translate_initializer)
        self._failing: dict[Definition, bool] = {}
        self.communicating = program.reaching(COMMUNICATING.__contains__)

    def callee(self, file: File, name: str) -> Definition | str:
        """Returns the program's own function, or else the name of the library's."""
        return (name and self._program.definition(file, name)) or name.removeprefix("__builtin_")

    def static(self, file: File, symbol: Symbol) -> Evaluate:
        name, details = symbol.name, file.details
        if name.startswith("ompi_"):
            return lambda frame: predefined(frame.rank, name)
        if symbol.type is FUNCTION or symbol in details.strings:
            value = self.callee(file, name) if symbol.type is FUNCTION else _literal(details.strings[symbol])
            return lambda frame: value
        key: Hashable = symbol if symbol in details.initializers else self._program.definition(file, name) or name

        def address(frame: Frame) -> Value:
            return frame.rank.statics.get(key) or self._create(frame.rank, key, file)

        return address

    def _create(self, rank: Rank, key: Hashable, file: File) -> Address:
        """Makes an object when it is first used, as if it had been there from the start."""
        if isinstance(key, str):
            return rank.variable(key)
        memory, initialize = rank.memory, self._initializer(key, file)
        address = rank.statics[key] = memory.allocate(None, is_zero=initialize is not None)
        before = memory.mode, memory.uncertain, rank.work
        memory.mode, memory.uncertain, address.region.serial = TAKEN, 0, 1
        if initialize:
            initialize(Frame(rank, {}))
        memory.mode, memory.uncertain, rank.work = before
        return address

    def _translate_initializer(self, key: Symbol | Definition, file: File) -> Run | None:
        if isinstance(key, Symbol):
            block = file.details.initializers[key]
        else:
            file, variable = key.file, key.file.index.unit.entity(key.name)
            if not isinstance(variable, Variable):
                return None
            try:
                block = file.index.unit.initializer(variable.symbol)
            except (Unsupported, Declined):
                return None
        block = tuple(one for one in block if not (isinstance(one, Foreign) and _is_zero(one)))
        if any(isinstance(one, Foreign) for one in block):
            # The pointers in it could lead to any object that it names.
            return lambda frame: self._forget_named(frame, file, key, block)
        return Statements(self, file, "", block).block(block)

    def _forget_named(self, frame: Frame, file: File, key: Hashable, block: Block) -> None:
        frame.memory.forget(frame.rank.statics[key])
        for code in (one for one in block if isinstance(one, Foreign)):
            for symbol in (*code.mentions, *_globals(file, code)):
                frame.memory.escape(self.static(file, symbol)(frame))

    def call(self, file: File, call: Invoke, arguments: list[Evaluate]) -> Run:
        resolved = cache(partial(self.resolve, file, call))
        if call.callee:
            callee = self.callee(file, call.callee)
            return lambda frame: resolved(callee)(frame, [one(frame) for one in arguments])
        pointer, *rest = arguments
        return lambda frame: resolved(known(pointer(frame)))(frame, [one(frame) for one in rest])

    def resolve(self, file: File, call: Invoke, callee: Value) -> Call:
        """Returns what calls a function without waiting for other ranks."""
        result, location = call.result.serial if call.result else None, call.location
        if isinstance(callee, Definition):
            return partial(self.routine(callee).call, result)
        if callee in _EXITS or callee in _FAILURES:
            return partial(_terminate, callee, location)
        model = FUNCTIONS.get(callee) or LIBRARY.get(callee)
        is_communicating = callee in COMMUNICATING
        extents = [_extent(file, one) for one in call.arguments[not call.callee :]]
        is_inert = isinstance(callee, str) and is_harmless(callee)

        def run(frame: Frame, arguments: Sequence[Value]) -> None:
            rank, mode, value = frame.rank, frame.memory.mode, None
            rank.location = location
            if model and is_communicating:
                frame.enter()
                frame.memory.mode = max(mode, POSSIBLE)
                value = model(rank, *arguments)
                if isgeneratorfunction(model):
                    value = next(value, 0)
                frame.memory.mode = mode
                frame.leave()
            elif model:
                value = model(rank, *arguments)
            elif not is_inert:
                value = self._unknown_call(frame, file, callee, arguments, extents)
            rank.work += limits.CALL_OPERATIONS
            if result is not None:
                frame.values[result] = value

        return run

    def _unknown_call(
        self, frame: Frame, file: File, name: Value, arguments: Sequence[Value], extents: list[int | None]
    ) -> Value:
        is_mpi = isinstance(name, str) and name.startswith(("MPI_", "PMPI_"))
        if not isinstance(name, str):
            frame.rank.give_up("it is unknown which function is called here")
        elif is_mpi and not is_local(name):
            frame.rank.give_up(f"{name} is not modelled")
        elif not is_mpi and (not file.is_standard(name) or name in _ASYNCHRONOUS):
            frame.rank.give_up(f"{name} is neither in the database nor modelled, so it may do anything")
        for value in arguments:
            if isinstance(value, Definition):
                self.routine(value).summarize(None, frame, arguments)
        for value, extent in zip(arguments, extents, strict=True):
            if extent is None:
                frame.memory.forget_reachable(value)
            elif extent:
                frame.memory.forget(value, extent)
            if not is_mpi and extent != 0:
                frame.memory.escape(value)
        return 0 if is_mpi else None

    def foreign(self, code: Foreign, statements: Statements) -> Run:
        """Returns the effect of code that is not modelled. It may change what it names, and what that points to."""
        file, words = statements.file, code.words
        blocks = [statements.block(block) for block in code.blocks]
        changed = [one for one in (*code.mentions, *_globals(file, code)) if _may_change(one, words)]
        stored = {one: statements.address_of(one) for one in changed if statements.is_object(one)}
        # An initializer does not name its own variable, so it cannot pass on its address.
        objects = [address for one, address in stored.items() if one.name in words]
        initialized = [address for one, address in stored.items() if one.name not in words]
        variables = [one for one in changed if not statements.is_object(one)]
        callees = [self.callee(file, word) for word in dict.fromkeys(words) if word in file.index.callable]
        is_external = any(isinstance(one, str) and not is_local(one) and not file.is_standard(one) for one in callees)
        called = (word for word, following in pairwise(words) if following == "(" and is_name(word))
        is_indirect = code.cause.kind is Construct.INDIRECT_CALL or any(
            word not in file.index.callable and word not in file.index.typedefs and word[:2] != "__" for word in called
        )
        is_wild = not blocks and (is_external or is_indirect or code.jumps)

        def run(frame: Frame) -> Signal:
            rank, memory = frame.rank, frame.memory
            rank.location = code.location
            if is_wild:
                rank.give_up(f"it uses {code.cause}, which is not modelled")
            if blocks:
                return statements.repeated(frame, code, blocks)
            pointers = [address(frame) for address in objects]
            for address in initialized:
                (memory.clear if _is_zero(code) else memory.forget)(address(frame), len(EVERYWHERE))
            for symbol in variables:
                pointers += [frame.values.get(symbol.serial, 0)] * (not isinstance(symbol.type, Int | Float))
                if _is_assigned(symbol.name, words):
                    frame.values[symbol.serial] = None
            for pointer in pointers:
                memory.escape(pointer)
                memory.forget_reachable(pointer)
            for callee in callees:
                if isinstance(callee, Definition):
                    self.routine(callee).summarize(None, frame, ())
            return None

        return run

    def fails(self, file: File, block: Block) -> bool:
        """Returns whether the block always ends the program with an error."""
        for statement in block:
            if isinstance(statement, Invoke) and statement.callee:
                callee = self.callee(file, statement.callee)
                if isinstance(callee, Definition):
                    if callee not in self._failing:
                        self._failing[callee] = False
                        self._failing[callee] = self.fails(callee.file, self.routine(callee).body)
                    if self._failing[callee]:
                        return True
                elif callee in _FAILURES or callee in _EXITS:
                    status = statement.arguments[:1]
                    return callee in _FAILURES or any(isinstance(one, Const) and one.value for one in status)
            elif any(isinstance(one, Jump) or getattr(one, "jumps", False) for one in descend((statement,))):
                return False
        return False


def _terminate(name: str, location: Location, frame: Frame, arguments: Sequence[Value]) -> Signal:
    if name in _EXITS and not known(arguments[0]):
        return EXIT
    if not frame.memory.uncertain and not frame.rank.job.is_unmodelled:
        raise UsageError(
            f"{place(location)}: rank {frame.rank.number} of {frame.rank.job.size} would fail here, by calling {name}; "
            "check the number of ranks and the program's arguments"
        )
    return FAILURE


def _extent(file: File, argument: Expr) -> int | None:
    """Returns how many bytes a call can change through an argument that is a number or an array in a struct."""
    if not isinstance(argument.type, Pointer):
        return 0
    while isinstance(argument, Cast) and isinstance(argument.operand.type, Pointer):
        argument = argument.operand
    if not isinstance(argument, Member) or not isinstance(argument.type, Pointer):
        return None
    kind = argument.type.target
    is_plain = isinstance(kind, ArrayOf) and isinstance(kind.element, Int | Float)
    return (file.index.unit.size(kind) or None) if is_plain else None


def _literal(text: bytes) -> Address:
    """Returns a string that all ranks share. Its serial number of 0 keeps it from being forgotten."""
    cells = {at: code for at, code, _ in characters(text)}
    return Address(Region(0, len(cells), (), cells, dict.fromkeys(cells, 1), 1, has_escaped=True))


def _is_zero(code: Foreign) -> bool:
    """Returns whether the code is an initializer that clears a whole array or struct."""
    return "{" in code.words and {"{", "0", "}"}.issuperset(code.words)


def _globals(file: File, code: Foreign) -> list[Symbol]:
    entities = (file.index.unit.entity(word) for word in dict.fromkeys(code.words) if is_name(word))
    return [one.symbol for one in entities if isinstance(one, Variable) and not one.symbol.name.startswith("ompi_")]


def _may_change(symbol: Symbol, words: Sequence[str]) -> bool:
    """Returns whether code with these tokens may change the variable, or something through it."""
    return not isinstance(symbol.type, Int | Float) or _is_assigned(symbol.name, words)


def _is_assigned(name: str, words: Sequence[str]) -> bool:
    """Returns whether the tokens may assign the name or take its address. They do not name a temporary."""
    bare = ["", *(word for word in words if word not in ("(", ")")), ""]
    places = [at for at, word in enumerate(bare) if word == name]
    is_used = (bare[at - 1] in ("&", "++", "--") or bare[at + 1] in _CHANGES for at in places)
    return not places or name == "t" or "__asm" in words or any(is_used)
