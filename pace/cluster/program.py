"""A program is a workload that is ready to be placed and replayed: its collectives are messages too."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pace.cluster.collectives import collective_messages, messages_between
from pace.cluster.description import Cluster
from pace.cluster.farm import Farm, farm_in
from pace.cluster.trace import CALL, TRANSFER, Floats, Kind, Table, Trace, occurrences, table
from pace.cluster.workload import Workload

#: A trace is shortened until its replay costs about this much, where the unit is one message on an idle network.
REPLAY_COST = 300_000
#: SimGrid shares the links anew whenever a message starts or ends. So many pairs of ranks that talk double the cost.
_DOUBLING_PAIRS = 64
#: Traffic without a trace is replayed in so many rounds at most.
_ROUNDS = 8


class Totals(NamedTuple):
    """These are the sums over a run. Compute time is that on a host of speed 1."""

    bytes: csr_array
    messages: csr_array
    compute: Floats
    asleep: Floats


class Excerpt:
    """An excerpt is the whole run or a part of it, as calls and messages."""

    def __init__(self, trace: Trace, ranks: int) -> None:
        self.trace, self.ranks = trace, ranks
        self.matching = matching = trace.matching()
        direct = messages_between(trace.transfers, *matching[:2], trace.transfers["bytes"][matching.sends])
        # Messages between two ranks leave in this order.
        self.messages = np.concatenate([direct[np.argsort(matching.sends)], collective_messages(trace, matching)])
        self.senders, self.receivers = (trace.calls["rank"][self.messages[f"{s}_posted"]] for s in ("send", "receive"))

    def totals(self, which: slice | NDArray[np.bool_] = slice(None)) -> Totals:
        """Returns the sums of all calls, and of the chosen messages."""
        ends, sent, calls = (
            (self.senders[which], self.receivers[which]),
            self.messages["bytes"][which],
            self.trace.calls,
        )
        sums = [csr_array((amounts, ends), shape=(self.ranks,) * 2) for amounts in (sent, np.ones(len(sent)))]
        compute, asleep = np.array([np.bincount(calls["rank"], calls[n], self.ranks) for n in ("compute", "asleep")])
        return Totals(sums[0], sums[1], compute, asleep)

    def shortened(self, most_messages: float) -> Excerpt:
        """Returns the first calls of each rank, if there are too many messages and some are then left."""
        if len(self.messages) <= most_messages:
            return self
        ranks = self.trace.calls["rank"]
        is_early = occurrences(ranks) < np.bincount(ranks)[ranks] * most_messages / len(self.messages)
        shorter = Excerpt(self.trace.excerpt(is_early, self.matching), self.ranks)
        return shorter if len(shorter.messages) > most_messages / 4 else self


class Program:
    """The totals are always those of the whole run, even if the excerpt is not."""

    def __init__(self, workload: Workload, cluster: Cluster, keeps_order: bool = False) -> None:
        """With `keeps_order`, a master's workers keep the tasks that they had, wherever they are placed."""
        speeds = {host.name: host.speed for host in cluster.hosts}
        # A host may call itself by a longer or a shorter name than the cluster file does.
        speeds = {_short(name): speed for name, speed in speeds.items()} | speeds
        known = [speeds.get(host, speeds.get(_short(host), 1)) for host in workload.hosts]
        speed = np.array(known or [1] * workload.ranks, float)
        self.ranks, self.notes = workload.ranks, list[str]()
        self.totals = Totals(workload.bytes * 1.0, workload.messages * 1.0, workload.compute * speed, workload.asleep)
        self._recorded = self._fitting(workload.trace, speed)
        self.farm: Farm | None = None
        if self._recorded:
            self._add_collectives(workload, self._recorded)
            self.farm = None if keeps_order else farm_in(self._recorded.trace, self._recorded.matching)
        elif workload.collectives:
            self.notes.append("There is no trace, so the collectives are left out.")
        if self.farm:
            self.notes.append(
                f"Rank {self.farm.master} deals tasks to whichever rank answers first, so they are dealt anew for each "
                "placement. If each rank has its own tasks, give --keep-order."
            )

    def _fitting(self, trace: Trace | None, speed: Floats) -> Excerpt | None:
        if trace is None or not len(trace.calls):
            return None
        calls = trace.calls.copy()
        calls["compute"] *= speed[calls["rank"]]
        excerpt = Excerpt(Trace(calls, trace.transfers), self.ranks)
        sent = excerpt.totals(excerpt.messages["kind"] < Kind.RECEIVE).bytes
        if (sent - self.totals.bytes).max() <= 0:
            return excerpt
        self.notes.append("The trace does not fit the traffic matrix, so only the matrix is used.")
        return None

    def _add_collectives(self, workload: Workload, excerpt: Excerpt) -> None:
        """Adds the messages of the excerpt's collectives, scaled up to those of the whole run."""
        seen = excerpt.trace.transfers[excerpt.trace.transfers["kind"] >= Kind.BARRIER]
        calls = max(sum(one.calls for one in workload.collectives) / max(len(seen), 1), 1)
        volume = max(sum(one.bytes for one in workload.collectives) / max(seen["bytes"].sum(), 1), 1)
        own, (sent, messages, *_) = excerpt.totals(excerpt.messages["kind"] >= Kind.BARRIER), self.totals
        self.totals = self.totals._replace(bytes=sent + volume * own.bytes, messages=messages + calls * own.messages)

    @property
    def _message_cost(self) -> float:
        return float(1 + self.totals.messages.nnz / _DOUBLING_PAIRS)

    @property
    def _rounds(self) -> int:
        affordable = REPLAY_COST / 4 / self._message_cost / max(self.totals.messages.nnz, 1)
        return max(int(min(self.totals.messages.max(), _ROUNDS, affordable)), 1)

    @cached_property
    def excerpt(self) -> Excerpt:
        if self._recorded is None:
            return Excerpt(_in_rounds(self.totals, self._rounds), self.ranks)
        return self._recorded.shortened(max(REPLAY_COST / self._message_cost, 3 * self.totals.messages.nnz))

    @property
    def replay_cost(self) -> float:
        """Returns the cost of the excerpt, without making one from the totals, which may be too large."""
        count = len(self.excerpt.messages) if self._recorded else self.totals.messages.nnz * self._rounds
        return count * self._message_cost


def _short(host: str) -> str:
    """Returns the name without a user and a domain."""
    return host.rpartition("@")[2].partition(".")[0].lower()


def _in_rounds(totals: Totals, rounds: int) -> Trace:
    """Returns the trace of a program in which each rank computes, and then exchanges with all its partners, in rounds.

    If there are more messages than rounds, this is the first part of the run.
    """
    ranks, pairs = len(totals.compute), (totals.messages + totals.bytes.sign()).tocoo()
    sent = totals.bytes[pairs.row, pairs.col] if pairs.nnz else np.zeros(0)
    every = max(totals.messages.max(), 1)
    times = {name: np.repeat(getattr(totals, name), rounds) / every for name in ("compute", "asleep")}
    calls, sides = table(CALL, ranks * rounds, rank=np.repeat(np.arange(ranks), rounds), **times), list[Table]()
    for kind, own, other in ((Kind.SEND, pairs.row, pairs.col), (Kind.RECEIVE, pairs.col, pairs.row)):
        rows = (own * rounds + np.arange(rounds)[:, None]).ravel()
        columns = {"peer": np.tile(other, rounds), "bytes": np.tile(np.round(sent / every), rounds)}
        sides.append(table(TRANSFER, len(rows), kind=kind, posted=rows, completed=rows, **columns))
    return Trace(calls, np.concatenate(sides))
