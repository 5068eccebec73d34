"""This module presents the predictions of `pace place` and `pace simulate`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from pace.cluster.choose import Choice, Search
from pace.cluster.simulate import Outcome, Simulator, energy_basis
from pace.cluster.tools import simgrid_flags
from pace.cluster.topology import Topology
from pace.report.kit import chart
from pace.report.kit.markup import Content, page, tag
from pace.report.kit.table import Table
from pace.support.english import duration, quantity

_NAMED_HOSTS = 8


def outcome_document(topology: Topology, outcome: Outcome) -> dict[str, Any]:
    return {
        "version": 1,
        "seconds": outcome.seconds,
        "joules": outcome.joules,
        "energy": "modelled",
        "power": _basis(topology, [outcome]),
        "peak_watts": outcome.peak_watts,
        "ranks": len(outcome.placement),
        "hosts": _hosts(topology, outcome),
    }


def outcome_lines(topology: Topology, outcome: Outcome) -> list[str]:
    return [
        f"ranks   {len(outcome.placement)}, on {_usage(topology, outcome)}",
        f"time    {duration(outcome.seconds) if outcome.seconds else '0 s'}, from MPI_Init to MPI_Finalize",
        f"energy  {quantity(outcome.joules, 'J')}, modelled from {_basis(topology, [outcome])} figures for power",
        f"power   {quantity(outcome.peak_watts, 'W')} at most",
    ]


def placement_document(simulator: Simulator, best: Outcome, usual: Mapping[str, Outcome]) -> dict[str, Any]:
    others = {name: outcome.seconds for name, outcome in usual.items()}
    method = "simulated" if simulator.replays else "estimated"
    return outcome_document(simulator.topology, best) | {"gain": _gain(best, usual), "usual": others, "time": method}


def placement_lines(simulator: Simulator, best: Outcome, usual: Mapping[str, Outcome]) -> list[str]:
    names = {"by slot": "by slot, which is the default"}
    rows: list[list[Content]] = [
        [
            duration(one.seconds),
            quantity(one.joules, "J"),
            len(set(_hosts(simulator.topology, one))),
            names.get(name, name),
        ]
        for name, one in {"this one": best, **usual}.items()
    ]
    gain = _gain(best, usual)
    verdict = f"The predicted gain over the default placement is {gain:.0%} of its time"
    lines = [
        *Table(["time", "energy (modelled)", "hosts", "placement"], rows, numeric=3).lines(),
        "",
        f"{verdict}, which is {1 / (1 - gain):.2f} times as fast." if 0.005 < gain < 1 else f"{verdict}.",
    ]
    cause = "SimGrid is not installed" if simgrid_flags() is None else "so many ranks exchange messages"
    return lines + [f"The times are estimated from the totals, because {cause}."] * (not simulator.replays)


def _gain(best: Outcome, usual: Mapping[str, Outcome]) -> float:
    return 1 - best.seconds / usual["by slot"].seconds if usual["by slot"].seconds else 0.0


class ParetoReport(NamedTuple):
    """This is the result of a search. `best` is the Pareto set under the power cap, with the fastest choice first."""

    topology: Topology
    search: Search
    best: Sequence[Choice]
    power_cap: float | None

    def document(self) -> dict[str, Any]:
        entries = [outcome_document(self.topology, outcome) | {"settings": settings} for settings, outcome in self.best]
        facts = {"simulated": len(self.search.choices), "exhaustive": self.search.is_exhaustive}
        return entries[0] | facts | {"power_cap": self.power_cap, "pareto": entries}

    def lines(self) -> list[str]:
        return [*self._table().lines(indent="  "), "", *self._sentences()]

    def page(self, name: str) -> str:
        body: list[Content] = [
            tag("h1", name),
            (tag("p", one) for one in self._sentences()),
            self._plot(),
            self._table().html(),
        ]
        return page(f"{name}: pace simulate", body)

    def _sentences(self) -> list[str]:
        scope = "all that there are" if self.search.is_exhaustive else "the most promising ones"
        cap = f" of those that draw at most {self.power_cap:g} W" if self.power_cap else ""
        frugal = f"choice {len(self.best)}" if len(self.best) > 1 else "it also"
        return [
            f"The choices that were simulated, {len(self.search.choices):,} in all, are {scope}.",
            f"Choice 1 is the fastest{cap}, and {frugal} takes the least energy.",
            f"Energy is modelled from {_basis(self.topology, [one.outcome for one in self.best])} figures for power.",
        ]

    def _table(self) -> Table:
        names = list(dict.fromkeys(name for choice in self.best for name in choice.settings))
        rows: list[list[Content]] = [
            [
                *(number, duration(one.seconds), quantity(one.joules, "J"), quantity(one.peak_watts, "W")),
                *(len(one.placement), *(settings.get(name, "") for name in names), _usage(self.topology, one)),
            ]
            for number, (settings, one) in enumerate(self.best, 1)
        ]
        heads = ["choice", "time", "energy", "peak power", "ranks", *names, "hosts (ranks on each)"]
        return Table(heads, rows, title="Pareto set of time and energy", numeric=5)

    def _plot(self) -> Content:
        def point(choice: Choice, label: str = "") -> chart.Point:
            settings, one = choice
            words = [duration(one.seconds), quantity(one.joules, "J"), *(f"{k}={v}" for k, v in settings.items())]
            tooltip = ", ".join([*words, _usage(self.topology, one)])
            return chart.Point(max(one.seconds, 1e-9), max(one.joules, 1e-9), label, tooltip)

        front = [point(choice, str(number)) for number, choice in enumerate(self.best, 1)]
        lines = [chart.Line(first[:2], second[:2]) for first, second in pairwise(front)]
        # Choices that are far worse would squeeze the others into a corner.
        near = [one for one in map(point, self.search.choices) if one.x < 3 * front[-1].x and one.y < 3 * front[0].y]
        axes = chart.Axis("time", duration), chart.Axis("modelled energy", lambda joules: quantity(joules, "J"))
        return tag("div", chart.chart("Time and energy", axes, [*near, *front], lines, (760, 420)), class_="pareto")


def _hosts(topology: Topology, outcome: Outcome) -> list[str]:
    return [topology.hosts[host].name for host in topology.host_of_socket[outcome.placement]]


def _usage(topology: Topology, outcome: Outcome) -> str:
    words = [f"{name} ({count})" for name, count in Counter(_hosts(topology, outcome)).items()]
    return ", ".join(
        words if len(words) <= _NAMED_HOSTS else [*words[:_NAMED_HOSTS], f"and {len(words) - _NAMED_HOSTS} more"]
    )


def _basis(topology: Topology, outcomes: Sequence[Outcome]) -> str:
    return energy_basis([topology.hosts[host] for one in outcomes for host in topology.host_of_socket[one.placement]])
