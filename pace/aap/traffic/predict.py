"""This module predicts the workload of an MPI program from its source, without running it."""

from __future__ import annotations

import gc
import os
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pace.aap.program.trips import TripCountModel
from pace.aap.traffic import limits, scheduler
from pace.aap.traffic.control import Control
from pace.aap.traffic.linker import Linker
from pace.aap.traffic.mpi.objects import ANY
from pace.aap.traffic.program import Program
from pace.aap.traffic.state import RESULT, Coroutine, Frame, Job, LackOfFuel, Rank
from pace.aap.traffic.values import Address, known
from pace.cfront.limits import headroom
from pace.cluster.trace import CALL, TRANSFER, Trace, table
from pace.cluster.workload import MOST_RANKS, Collective, Workload
from pace.support.errors import UsageError
from pace.toolchain.processes import describe_fault


class Prediction(NamedTuple):
    """A prediction is a workload, with labels on what is not exact."""

    workload: Workload
    #: This is True, sender by receiver, where the bytes or messages are an estimate. Every other entry is exact.
    estimated: csr_array
    #: For each rank, this says whether its count of operations rests on a guessed trip count or branch.
    estimated_work: list[bool]
    #: Each reason for an estimate starts with a file and a line.
    reasons: list[str]


class Predictor:
    """A predictor reads a program once, and predicts any number of its runs."""

    def __init__(
        self,
        database: str,
        defines: Sequence[str] = (),
        model: TripCountModel | None = None,
        sources: Sequence[str] = (),
    ) -> None:
        """`defines`, such as "CHUNK=100", override the commands' macros. `sources` choose among several programs."""
        with headroom():
            program = Program(database, defines, model, sources)
            linker = Linker(program)
            self._main, self._control = linker.routine(program.main), Control(linker)
        self._path = program.main.file.path
        if not self._main.function:
            raise UsageError(f"the function main in {self._path} cannot be read; profile the program instead")
        self._location = self._main.function.location
        if not program.uses("ompi_mpi_comm_world"):
            raise UsageError(f"the program in {self._path} does not include the mpi.h of Open MPI")

    def predict(self, ranks: int, arguments: Sequence[str] = ()) -> Prediction:
        """Predicts a run with these ranks and these arguments after the program's name."""
        if not 1 <= ranks <= MOST_RANKS:
            raise UsageError(f"the number of ranks must be from 1 to {MOST_RANKS:,}")
        try:
            job = self._run(ranks, arguments, 0)
        except LackOfFuel:
            job = self._run(ranks, arguments, limits.LONG_NESTS)
        return Prediction(
            _workload(job),
            _estimated(job),
            [rank.is_work_estimated or job.is_unmodelled for rank in job.ranks],
            [f"{place}: {reason}" for place, reason in job.reasons.items()],
        )

    def _run(self, ranks: int, arguments: Sequence[str], fuel: int) -> Job:
        job = Job(ranks, fuel, self._location)
        words = [os.path.basename(self._path).removesuffix(".c"), *arguments]
        for rank in job.ranks:
            rank.coroutine = self._process(rank, words)
        # The collector would scan the state of all ranks again and again, which doubles the time.
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            with headroom():
                scheduler.run(job)
        except (UsageError, LackOfFuel):
            raise
        except Exception as error:
            raise UsageError(
                f"{self._path} cannot be analysed ({describe_fault(error)}); profile it instead"
            ) from error
        finally:
            if was_enabled:
                gc.enable()
        return job

    def _process(self, rank: Rank, words: list[str]) -> Coroutine:
        memory, start = rank.memory, Frame(rank, {})
        vector = memory.allocate(8 * len(words) + 8, is_zero=True)
        for at, word in enumerate(words):
            memory.store(Address(vector.region, 8 * at), memory.allocate_text(os.fsencode(word)), 8)
        yield from self._control.call(self._main, RESULT, start, [len(words), vector, None])
        if known(start.values.get(RESULT)) and not rank.job.transfers:
            raise UsageError("main would return a failure at once; check the number of ranks and the arguments")
        rank.finalize()


def _matrix(size: int, entries: dict[tuple[int, int], int]) -> csr_array:
    places = np.array(list(entries), np.int64).reshape(-1, 2).T
    if max(entries.values(), default=0) >> 62:
        raise UsageError("the program would send more bytes than can be counted")
    return csr_array((np.array(list(entries.values()), np.int64), tuple(places)), shape=(size, size))


def _workload(job: Job) -> Workload:
    pairs: list[dict[tuple[int, int], int]] = [{}, {}]
    collectives = Counter[str](), Counter[str]()
    for rank in job.ranks:
        for (target, is_bytes), total in rank.totals.items():
            if isinstance(target, str):
                collectives[is_bytes][target] += total
            elif total:
                pairs[is_bytes][rank.number, target] = total
    messages, sent = (_matrix(job.size, entries) for entries in pairs)
    compute = np.array([rank.total_work for rank in job.ranks]) / limits.OPERATIONS_PER_SECOND
    totals = tuple(Collective(name, calls, collectives[True][name]) for name, calls in sorted(collectives[0].items()))
    return Workload(sent, messages, compute, np.zeros(job.size), totals, _trace(job))


def _trace(job: Job) -> Trace:
    counts = [len(rank.calls) for rank in job.ranks]
    work = np.array([one for rank in job.ranks for one in rank.calls])
    owners = np.repeat(np.arange(job.size), counts)
    calls = table(CALL, len(work), rank=owners, compute=work / limits.OPERATIONS_PER_SECOND)
    names = TRANSFER.names or ()
    rows = np.array([row for rank in job.ranks for row in rank.transfers], np.int64).reshape(-1, len(names))
    firsts = np.repeat(np.cumsum([0, *counts[:-1]]), [len(rank.transfers) for rank in job.ranks])
    rows[:, -2:] += np.where(rows[:, -2:] < 0, 0, firsts[:, None])
    transfers = table(TRANSFER, len(rows), **dict(zip(names, rows.T, strict=True)))
    return Trace(calls, transfers).excerpt(np.ones(len(calls), bool))


def _estimated(job: Job) -> csr_array:
    marks = np.zeros((job.size, job.size), bool)
    for rank in job.ranks:
        is_all = job.is_unmodelled or ANY in rank.unsure_destinations
        marks[rank.number, slice(None) if is_all else list(rank.unsure_destinations)] = True
    return csr_array(marks)
