"""This module turns the statements that communicate into coroutines, which wait for other ranks where MPI does.

They follow one path. At a branch on an unknown value they take the likelier way, after the closures of `statements`
have noted all that the other way could change or send.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from inspect import isgeneratorfunction
from math import inf
from typing import Any

from pace.aap.traffic import limits
from pace.aap.traffic.linker import Linker, Routine
from pace.aap.traffic.loops import LocalLoop
from pace.aap.traffic.memory import NOT_TAKEN, POSSIBLE
from pace.aap.traffic.mpi.functions import COMMUNICATING, FUNCTIONS
from pace.aap.traffic.program import Definition
from pace.aap.traffic.state import Coroutine, Frame, Repetition, Signal, place
from pace.aap.traffic.statements import fork, rejoin, repeats, sections
from pace.aap.traffic.values import Guess, Value, known, present, truth
from pace.ir.effects import descend
from pace.ir.source import Block, If, Invoke, Loop, Statement

Follow = Callable[[Frame], Coroutine]


class Control:
    """This class translates the functions that communicate."""

    def __init__(self, linker: Linker) -> None:
        self.linker = linker
        self._body = cache(lambda routine: _Function(self, routine).block(routine.body))

    def call(self, routine: Routine, result: int | None, caller: Frame, arguments: Sequence[Value]) -> Coroutine:
        rank = caller.rank
        rank.step()
        if len(rank.frames) > limits.MOST_CALL_DEPTH:
            rank.explain(f"the calls are nested more than {limits.MOST_CALL_DEPTH} deep")
            return routine.summarize(result, caller, arguments)
        frame = routine.enter(rank, arguments)
        return routine.leave(frame, (yield from self._body(routine)(frame)), caller, result)


class _Function:
    """This class translates the statements of one function."""

    def __init__(self, control: Control, routine: Routine) -> None:
        self._control, self._linker = control, control.linker
        self._file, self._statements = routine.definition.file, routine.translated()

    def _communicates(self, block: Block) -> bool:
        callees = (self._linker.callee(self._file, one.callee) for one in descend(block) if isinstance(one, Invoke))
        return any(callee in COMMUNICATING or callee in self._linker.communicating for callee in callees)

    def block(self, block: Block) -> Follow:
        if len(parts := [(label, self._sequence(part)) for label, part in sections(block)]) == 1:
            return parts[0][1]
        labels = {label for label, _ in parts[1:]}

        def labelled(frame: Frame) -> Coroutine:
            signal: Signal = None
            while True:
                for label, follow in parts:
                    signal = (frame.gather(signal, label) if label else signal) or (yield from follow(frame))
                if not repeats(frame, signal, labels):
                    return signal

        return labelled

    def _sequence(self, block: Block) -> Follow:
        kept, work = self._statements.effective(block)
        steps = [(self._statements.statement(one), self._statement(one)) for one in kept]

        def sequence(frame: Frame) -> Coroutine:
            memory = frame.memory
            frame.rank.work += work
            for run, follow in steps:
                if signal := (yield from follow(frame)) if follow and not memory.mode else run(frame):
                    return signal
            return None

        return sequence

    def _statement(self, statement: Statement) -> Follow | None:
        if not isinstance(statement, Invoke | If | Loop) or not self._communicates((statement,)):
            return None
        if isinstance(statement, Invoke):
            return self._call(statement)
        return self._branch(statement) if isinstance(statement, If) else self._loop(statement)

    def _call(self, call: Invoke) -> Follow:
        linker, result, location = self._linker, call.result.serial if call.result else None, call.location
        arguments = list(map(self._statements.translate, call.arguments))
        named = linker.callee(self._file, call.callee)
        pointer = None if named else arguments.pop(0)
        local = cache(partial(linker.resolve, self._file, call))

        def of_program(frame: Frame) -> Coroutine:
            callee, values = known(pointer(frame)) if pointer else named, [one(frame) for one in arguments]
            if isinstance(callee, Definition) and callee in linker.communicating:
                return (yield from self._control.call(linker.routine(callee), result, frame, values))
            return local(callee)(frame, values)

        if not isinstance(named, str) or not named:
            return of_program
        model = FUNCTIONS[named]
        waits = isgeneratorfunction(model)

        def of_mpi(frame: Frame) -> Coroutine:
            rank = frame.rank
            rank.location = location
            rank.begin_call()
            outcome: Any = model(rank, *[one(frame) for one in arguments])
            if waits:
                yield from outcome
            if result is not None:
                frame.values[result] = 0

        return of_mpi

    def _branch(self, branch: If) -> Follow:
        condition, blocks = self._statements.condition(branch), (branch.otherwise, branch.then)
        ways, others = [self.block(one) for one in blocks], [self._statements.block(one) for one in blocks]
        usual = self._communicates(branch.then)
        doubt = branch.location, "the branch depends on unknown data or on timing"

        def follow(frame: Frame) -> Coroutine:
            if type(choice := condition(frame)) is bool:
                return (yield from ways[choice](frame))
            rank, choice = frame.rank, usual if choice is None else present(choice)
            before, rank.doubt, rank.is_work_estimated = rank.doubt, doubt, True
            first = fork(frame, others[not choice], NOT_TAKEN)
            signal = rejoin(frame, first, (yield from ways[choice](frame)))
            rank.doubt = doubt if frame.paths else before
            return signal

        return follow

    def _loop(self, loop: Loop) -> Follow:
        start = self.block(loop.start)
        rest = _Loop(self._statements.loops[id(loop)], *map(self.block, (loop.test, loop.body, loop.step)))

        def follow(frame: Frame) -> Coroutine:
            if signal := (yield from start(frame)):
                return signal
            frame.rank.loop_depth += 1
            signal = yield from rest.follow(frame)
            frame.rank.loop_depth -= 1
            return frame.gather(signal, rest.shape.end)

        return follow


class _Loop:
    """This follows a loop that communicates. If its end is unknown, it runs for the likely number of iterations."""

    def __init__(self, local: LocalLoop, test: Follow, body: Follow, step: Follow) -> None:
        self.shape, self._local, self._test, self._body, self._step = local.shape, local, test, body, step

    def follow(self, frame: Frame) -> Coroutine:
        rank, shape, memory = frame.rank, self.shape, frame.memory
        repetition, paths = Repetition(rank.loop_depth), dict(frame.paths)
        while not memory.mode and repetition.done < repetition.limit:
            rank.step()
            if repetition.done >= repetition.stop and self._stops(frame, repetition):
                rank.job.stopped[rank] = repetition
                yield
                if repetition.done >= repetition.limit:
                    break
            if signal := (yield from self._test(frame)):
                return signal
            if type(goes_on := truth(shape.condition(frame))) is not bool:
                goes_on = self._guess(frame, goes_on)
                if not goes_on:
                    return self._local.summarize(frame, is_tested=True)
            if not goes_on:
                return None
            if signal := frame.gather((yield from self._body(frame)), shape.next) or (yield from self._step(frame)):
                return signal
            repetition.done += 1
            if frame.paths and frame.paths != paths:
                self._limit(frame, repetition, paths)
        # The loop may go on, although the path that is followed ends here.
        if not memory.mode:
            _leave(frame, shape.end)
        return self._local.summarize(frame)

    def _guess(self, frame: Frame, goes_on: Guess | None) -> bool:
        """Notes that the loop may end here. If it is likely to, the present path is no longer the one that is taken."""
        frame.rank.doubt = self.shape.loop.location, "the trip count depends on unknown data or on timing"
        frame.rank.is_work_estimated = True
        if goes_on and not goes_on.value:
            _leave(frame, self.shape.end)
            return False
        frame.set_aside(self.shape.end, frame.copy(NOT_TAKEN if goes_on else POSSIBLE))
        return True

    def _limit(self, frame: Frame, repetition: Repetition, before: dict[Signal, Any]) -> None:
        """Sets the number of iterations of a loop that may have been left."""
        shape = self.shape
        exits = (path for signal, path in frame.paths.items() if signal == shape.end or not shape.counter)
        if any(path.mode is POSSIBLE and path not in before.values() for path in exits):
            rank, location = frame.rank, shape.loop.location
            repetition.limit, source = shape.likely_trips(), shape.source
            if repetition.depth > 1 and not rank.job.may_guess:
                repetition.limit, source = 1, "the limit of steps"
            rank.job.reasons.pop(place(location), None)
            rank.explain(f"the trip count is unknown; {source} gives {repetition.limit}", location)
            rank.is_work_estimated = True
        elif not shape.counter:
            repetition.limit = min(repetition.limit, limits.MOST_GUESSED_TRIPS)

    def _stops(self, frame: Frame, repetition: Repetition) -> bool:
        """Returns whether the rank should stop here, because enough iterations are left to skip some."""
        job, counter = frame.rank.job, self.shape.counter
        for key in self.shape.locals:
            frame.values.pop(key, None)
        left = counter.trips(counter.ends(frame)) if counter else None
        repetition.end = inf if left is None else repetition.done + left
        if repetition.is_led:
            return True
        if repetition.left < limits.FEWEST_SKIPPED:
            repetition.stop = inf
        # A rank that stops would lose its turn at a wildcard receive.
        elif (left is None and repetition.done < 4) or (job.has_wildcards and not job.may_skip):
            repetition.put_off()
        return repetition.done >= repetition.stop


def _leave(frame: Frame, end: int) -> None:
    """Lets the path that is taken leave a loop, and goes on with one that stays in it."""
    frame.set_aside(end, frame.copy(frame.memory.mode))
    frame.memory.mode = NOT_TAKEN
