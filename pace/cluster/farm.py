"""This module recognizes a master with its workers, and deals the tasks anew.

A trace fixes which worker got which task. But a master that receives from any source gives more tasks to a worker that
is faster or nearer, so a replay of that order would misjudge every other placement.
"""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from pace.cluster.trace import CALL, TRANSFER, Floats, Indices, Kind, Matching, Trace, joined, table


class Farm(NamedTuple):
    """A task is one message to a worker, its work, and one message back."""

    master: int
    workers: Indices
    #: Each task has its seconds of CPU time, and the bytes of its result.
    seconds: Floats
    results: Floats
    #: These are the bytes that go out for a task, and the master's CPU time for one, on average.
    task_bytes: float
    master_seconds: float
    #: A worker holds so many tasks at a time.
    depth: int
    #: This is the trace without the tasks.
    rest: Trace

    def dealt(self, speeds: Floats, latencies: Floats, rates: Floats) -> Trace:
        """Returns the trace in which the next task goes to the worker that answers first.

        The arguments give each worker's speed, and the latency and the bandwidth between it and the master.
        """
        count, answers = len(self.seconds), list[tuple[float, int]]()
        owners, lines_free, workers_free = [0] * count, [0.0] * len(speeds), [0.0] * len(speeds)

        def give(task: int, worker: int, now: float) -> None:
            owners[task] = worker
            lines_free[worker] = max(now, lines_free[worker]) + self.task_bytes / rates[worker]
            start = max(lines_free[worker] + latencies[worker], workers_free[worker])
            workers_free[worker] = start + self.seconds[task] / speeds[worker]
            heapq.heappush(
                answers, (workers_free[worker] + latencies[worker] + self.results[task] / rates[worker], task)
            )

        ahead, order = min(self.depth * len(speeds), count), []
        for task in range(ahead):
            give(task, task % len(speeds), 0)
        while answers:
            now, done = heapq.heappop(answers)
            order.append(done)
            if ahead + len(order) <= count:
                give(ahead + len(order) - 1, owners[done], now)
        return joined([self._trace(self.workers[owners], np.array(order), ahead), self.rest])

    def _trace(self, owners: Indices, order: Indices, ahead: int) -> Trace:
        """Each task has four calls: the master's send and receive, and the worker's receive and send."""
        tasks, master = np.arange(len(owners)), np.full(len(owners), self.master)
        turns = np.concatenate([2 * (tasks - ahead) + 1, 2 * np.argsort(order), 2 * tasks, 2 * tasks + 1])
        ranks, peers = (
            np.concatenate([master, master, owners, owners]),
            np.concatenate([owners, owners, master, master]),
        )
        compute = np.concatenate([0 * tasks, 0 * tasks + self.master_seconds, 0 * tasks, self.seconds])
        kinds = np.repeat([Kind.BUFFERED_SEND, Kind.RECEIVE, Kind.RECEIVE, Kind.BUFFERED_SEND], len(tasks))
        sent = np.concatenate([0 * tasks + self.task_bytes, 0 * tasks, 0 * tasks, self.results])
        rows, calls = np.lexsort((turns, ranks)), np.arange(len(ranks))
        columns = {"kind": kinds[rows], "peer": peers[rows], "bytes": sent[rows], "posted": calls, "completed": calls}
        return Trace(
            table(CALL, len(rows), rank=ranks[rows], compute=compute[rows]),
            table(TRANSFER, len(rows), communicator=-1, **columns),
        )


def farm_in(trace: Trace, matching: Matching) -> Farm | None:
    """Finds a rank that all messages go to or come from, and that takes many in a row from any source."""
    transfers, owners, (sends, receives, members, _) = trace.transfers, trace.owners, matching
    is_answer = transfers["kind"][receives] == Kind.ANY_RECEIVE
    if not is_answer.any():
        return None
    master = int(np.bincount(owners[receives[is_answer]]).argmax())
    is_given, is_returned = owners[sends] == master, owners[receives] == master
    is_answer &= is_returned & (transfers["completed"][receives] >= 0)
    taken, answered = transfers["completed"][receives[is_answer]], transfers["posted"][sends[is_answer]]
    workers, collective = np.unique(owners[sends[is_answer]]), transfers["posted"][members[owners[members] == master]]
    if len(workers) < 2 or len(taken) < 2 * len(workers) or not (is_given ^ is_returned).all():
        return None
    given = transfers["posted"][sends[is_given]]
    if len(given) < len(taken) or ((taken.min() < collective) & (collective < taken.max())).any():
        return None

    # A call belongs to the task that its rank answers next. A worker's time before its first message is no task's.
    calls, ends = trace.calls.copy(), np.sort(answered)
    rows, first_calls = np.arange(len(calls)), np.full(calls["rank"].max() + 1, len(calls))
    for side in (sends[is_returned], receives[is_given]):
        np.minimum.at(first_calls, owners[side], transfers["posted"][side])
    tasks = np.minimum(np.searchsorted(ends, rows), len(ends) - 1)
    in_task = (
        (calls["rank"] == calls["rank"][ends[tasks]]) & (first_calls[calls["rank"]] < rows) & (rows <= ends[tasks])
    )
    in_master = (taken.min() < rows) & (rows <= taken.max())
    seconds = np.bincount(tasks[in_task], calls["compute"][in_task], len(ends))
    returned = sends[is_returned]
    results = np.bincount(tasks[transfers["posted"][returned]], transfers["bytes"][returned], len(ends))
    order = np.searchsorted(ends, answered[np.argsort(taken, kind="stable")])
    master_seconds = calls["compute"][in_master].sum() / len(ends)
    calls["compute"][in_task | in_master] = 0
    # A task may go out in several messages, and each worker gets one more that stops it.
    depth = (given < taken.min()).sum() / len(workers) / max(round((len(given) - len(workers)) / len(ends)), 1)
    task_bytes = transfers["bytes"][sends[is_given]].sum() / len(ends)
    rest = Trace(calls, transfers[transfers["kind"] >= Kind.PART])
    return Farm(master, workers, seconds[order], results[order], task_bytes, master_seconds, max(round(depth), 1), rest)
