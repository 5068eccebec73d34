"""This module skips iterations of loops that communicate, once a trial has proved that they are alike.

The ranks of a group have all stopped at the top of their loops. In a trial, each integer that has grown steadily is
`Linear`, and whatever else has changed is `Varying`. If the trial ends with the same state, but for one more step of
the linear values, then by induction it repeats until one of its comparisons turns out differently. The totals are
multiplied, and the values that vary become unknown.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from math import inf

from pace.aap.traffic import limits
from pace.aap.traffic.mpi.messages import outstanding
from pace.aap.traffic.state import Job, Rank, Repetition, Variables
from pace.aap.traffic.values import (
    Address,
    Guess,
    Linear,
    Region,
    Trial,
    Value,
    Varying,
    current,
    is_unknown,
    keep_nonnegative,
    plus,
    present,
    trials_of,
)

#: After each failure, the next trial has so many iterations. Buffers are often swapped, or rotated in threes.
_STRIDES = (1, 1, 1, 2, 2, 6, 6)
#: This has the values of each frame, waiting path and region.
State = dict[Hashable, Variables]
#: This has the step of each value that changes, or None if it changes in another way.
Changes = dict[tuple[Hashable, int], int | None]


def _state(rank: Rank) -> State:
    """Returns the live tables of all values that the rank can reach."""
    state: State = {frame: frame.values for frame in rank.frames}
    state |= {(frame, signal): path.values for frame in rank.frames for signal, path in frame.paths.items()}
    pending = [*rank.statics.values(), *(value for values in state.values() for value in values.values())]
    pending += (request.buffer.address for request in rank.requests.values() if request.buffer)
    while pending:
        if type(value := pending.pop()) is Guess or type(value) is Varying:
            value = value.value
        if type(value) is Address and (region := value.region).serial and region not in state:
            state[region] = region.cells
            pending += region.cells.values()
    return state


def _at(value: Value, trial: Trial, repetitions: int) -> Value:
    """Returns what the value becomes after so many repetitions of the trial."""
    if type(value) is Linear and value.trial is trial:
        return plus(value.value, value.step, repetitions)
    if type(value) is Varying and trial in value.trials:
        return None if repetitions else current(value)
    if type(value) is Address and trial in trials_of(value):
        return Address(value.region, _at(value.offset, trial, repetitions))
    return value


def _step(old: Value, new: Value) -> int | None:
    if type(old) is type(new) is Address and old.region is new.region:
        old, new = old.offset, new.offset
    step = plus(new, old, -1) if {type(old), type(new)} <= {int, Linear} else None
    return step if type(step) is int else None


def _moved(value: Value, step: Value) -> Value:
    return Address(value.region, plus(value.offset, step)) if type(value) is Address else plus(value, step)


class _Member:
    """This is one rank of a group, with what it looked like when it was last recorded."""

    def __init__(self, rank: Rank, repetition: Repetition) -> None:
        self.rank, self.repetition = rank, repetition
        self.changes: Changes = {}
        self._live = _state(rank)

    def _facts(self) -> object:
        """Returns what else the behaviour of the rank depends on."""
        rank = self.rank
        sizes = len(rank.statics), len(rank.unsure_destinations), len(rank.unsure_sources), self.repetition.limit
        paths = [{signal: path.mode for signal, path in frame.paths.items()} for frame in rank.frames]
        return sizes, paths, dict(rank.library), outstanding(rank)

    def record(self) -> None:
        rank = self.rank
        self._before = {owner: values.copy() for owner, values in self._live.items()}
        self._regions = {one: (one.zeros, one.has_escaped) for one in self._live if isinstance(one, Region)}
        self._old_facts, self._totals, self._work, self._clock = self._facts(), dict(rank.totals), rank.work, rank.clock

    def begin(self, trial: Trial) -> None:
        self.record()
        self._assumed: dict[tuple[Hashable, int], Value] = {}
        for (owner, key), step in self.changes.items():
            if not is_unknown(value := self._live.get(owner, {}).get(key)):
                if step is not None and _step(value, value) == 0:
                    value = _moved(value, Linear(0, step, trial))
                    self._assumed[owner, key] = _moved(value, step)
                else:
                    value = Varying(_plain(value), trials_of(value) | {trial})
                    self._assumed[owner, key] = None
                self._live[owner][key] = value

    def look(self) -> None:
        self._live = _state(self.rank)

    def has_repeated(self) -> bool:
        """Returns whether the trial has ended in the state that it assumed for its next repetition."""
        for owner, old in self._before.items():
            if (new := self._live.get(owner)) is None:
                continue
            if isinstance(owner, Region) and (
                self._regions[owner] != (owner.zeros, owner.has_escaped) or (owner.zeros and new.keys() - old.keys())
            ):
                return False
            if old != new:
                for key, value in old.items():
                    if not is_unknown(wanted := self._assumed.get((owner, key), value)) and new.get(key) != wanted:
                        return False
        return self._facts() == self._old_facts and all(
            wanted is None or self._live[owner].get(key) == wanted
            for (owner, key), wanted in self._assumed.items()
            if owner in self._live
        )

    def end(self, trial: Trial, repetitions: int, stride: int) -> None:
        """Removes the trial from all values, as they are after so many more repetitions."""
        rank = self.rank
        for values in self._live.values():
            for key, value in values.items():
                if type(value) in (Linear, Varying, Address) and (new := _at(value, trial, repetitions)) is not value:
                    values[key] = new
                    if new is None:
                        rank.memory.escape(value)
        if repetitions:
            for name, total in rank.totals.items():
                rank.totals[name] += repetitions * (total - self._totals.get(name, 0))
            skipped = repetitions * (rank.work - self._work)
            rank.work, rank.past_work = rank.work + skipped, rank.past_work + skipped
            rank.clock += repetitions * (rank.clock - self._clock)
            self.repetition.done += repetitions * stride

    def learn(self) -> None:
        """Expects the values to go on changing as they have since the record."""
        self.changes = {
            (owner, key): _step(old[key], value)
            for owner, old in self._before.items()
            if (new := self._live.get(owner, old)) != old
            for key, value in new.items()
            if not is_unknown(value) and not is_unknown(old.get(key)) and old[key] != value
        }

    def scale(self, old: int, new: int) -> None:
        """Adapts the changes to another stride. Pointers that take turns may then be back in their places."""
        self.changes = {
            (owner, key): step and step * new // old
            for (owner, key), step in self.changes.items()
            if step is not None or type(self._live.get(owner, {}).get(key)) is not Address
        }


def _plain(value: Value) -> Value:
    return Address(value.region, present(value.offset)) if type(value) is Address else present(value)


class Group:
    """A group runs its ranks' loops in step. `run` runs the job until no rank can go on."""

    def __init__(self, job: Job, loops: dict[Rank, Repetition], run: Callable[[], None]) -> None:
        self._job, self._loops, self._run = job, loops, run

    def lead(self) -> None:
        """Runs the loops until they end or the ranks fall out of step."""
        for repetition in self._loops.values():
            repetition.is_led = True
        self._advance(inf)
        for rank, repetition in self._loops.items():
            repetition.is_led = False
            repetition.put_off()
            if self._job.stopped.get(rank) is repetition:
                self._resume(rank)

    def _resume(self, rank: Rank) -> None:
        del self._job.stopped[rank]
        self._job.ready.append(rank)

    def _iterate(self, count: int) -> bool:
        """Runs some iterations. Returns whether all ranks have stopped after them."""
        for rank, repetition in self._loops.items():
            repetition.stop = repetition.done + count
            self._resume(rank)
        self._run()
        return all(self._job.stopped.get(rank) is repetition for rank, repetition in self._loops.items())

    def _advance(self, count: float) -> bool:
        """Runs or skips so many iterations. Returns whether all ranks have stopped after them."""
        first = next(iter(self._loops.values()))
        goal, pause = first.done + count, 1

        def left() -> float:
            return min(goal - first.done, *(one.left for one in self._loops.values()))

        while left() >= limits.FEWEST_SKIPPED - 1:
            if self._job.may_skip and not self._try(left):
                return False
            if left() >= limits.FEWEST_SKIPPED - 1 and not self._iterate(int(min(pause, left()))):
                return False
            pause *= 2 if self._job.may_skip else 1
        return goal < inf and (goal == first.done or self._iterate(int(goal - first.done)))

    def _try(self, left: Callable[[], float]) -> bool:
        """Makes trials until too many have failed in a row. Returns whether the ranks are still in step."""
        members = [_Member(*pair) for pair in self._loops.items()]
        for member in members:
            member.record()
        if not self._iterate(1):
            return False
        for member in members:
            member.look()
            member.learn()
        stride, period, failures = 1, 1, 0
        while left() >= 2 * stride:
            trial = Trial(self._job.trials, self._job.size)
            if (repetitions := self._trial(members, trial, stride, left)) is None:
                return False
            failures = 0 if repetitions else failures + 1
            if trial.period > 1 and left() >= 3 * stride * trial.period:
                period, failures = stride * trial.period, 0
            if failures == len(_STRIDES):
                break
            wanted = stride if repetitions and stride % period == 0 else period * _STRIDES[failures]
            if left() < 2 * wanted:
                break
            for member in members if wanted != stride else ():
                member.scale(stride, wanted)
            stride = wanted
        return True

    def _trial(self, members: list[_Member], trial: Trial, stride: int, left: Callable[[], float]) -> int | None:
        """Returns how many repetitions of the trial were skipped, or None if the ranks have fallen out of step."""
        job = self._job
        for member in members:
            member.begin(trial)
        outsiders = [(rank, rank.events) for rank in job.ranks if rank not in self._loops]
        job.trials += 1
        is_in_step = self._advance(stride) and all(rank.events == events for rank, events in outsiders)
        job.trials -= 1
        for member in members:
            member.look()
        most = min(trial.horizon, left() // stride if left() < inf else inf)
        is_alike = is_in_step and 0 < most < inf and all(member.has_repeated() for member in members)
        repetitions, trial.is_over = int(most) if is_alike else 0, True
        for condition in trial.conditions:
            keep_nonnegative(_at(condition, trial, repetitions))
        for member in members:
            member.end(trial, repetitions, stride)
            if not repetitions:
                member.learn()
        return repetitions if is_in_step else None
