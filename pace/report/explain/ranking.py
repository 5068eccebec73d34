"""This module ranks the loops of a whole build by their time in a profile, each with PACE's verdict on it."""

from __future__ import annotations

import os
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pace.report.kit.markup import page, tag
from pace.report.kit.table import Row, Table
from pace.report.nests.index import NestSite
from pace.runtime.profile.feedback import PROFILE
from pace.support import codec

#: A loop or a file with less of the time than this is left out.
LEAST_SHARE = 0.005


class Spent(NamedTuple):
    """This is the share of a run's time that was spent at some place. The path has its links resolved."""

    path: str
    line: int
    function: str
    share: float


class Times(NamedTuple):
    """`lines` have their own time. `nests` are outermost loops, and include the functions that they call."""

    lines: list[Spent]
    nests: list[Spent]

    @property
    def hot_files(self) -> list[str]:
        shares: dict[str, float] = defaultdict(float)
        for one in (*self.lines, *self.nests):
            shares[one.path] += one.share
        return [path for path, share in shares.items() if share >= LEAST_SHARE]


class Verdict(NamedTuple):
    """This is a loop, with the resolved path of its file."""

    path: str
    site: NestSite

    def holds(self, place: Spent) -> bool:
        return place.path == self.path and self.site.remark.line <= place.line <= self.site.last_line


def read_times(path: str) -> Times:
    """Reads a profile, or raises a `FormatError`."""

    def times(profile: codec.Document) -> Times:
        total = float(profile["sampled_seconds"]) or 1
        lines, nests = (
            [
                Spent(os.path.realpath(one["file"]), int(one["line"]), str(one["function"]), one["seconds"] / total)
                for one in profile[part]
                if one["file"]
            ]
            for part in ("lines", "nests")
        )
        return Times(lines, nests)

    return codec.read(PROFILE, path, times)


def ranked(times: Times, verdicts: Sequence[Verdict]) -> list[tuple[Spent, NestSite | None]]:
    """Gives each line's time to the innermost loop around it, and that of a nest's callees to its hottest loop.

    A nest whose file was not analysed has no site.
    """
    shares = [0.0] * len(verdicts)
    for line in times.lines:
        if around := [at for at, one in enumerate(verdicts) if one.holds(line)]:
            shares[max(around, key=lambda at: verdicts[at].site.remark.line)] += line.share
    found: list[tuple[Spent, NestSite | None]] = []
    for nest in times.nests:
        starts = [one for one in verdicts if one.holds(nest)]
        end = max((one.site.last_line for one in starts if one.site.remark.line == nest.line), default=nest.line)
        inside = [
            at for at, one in enumerate(verdicts) if one.path == nest.path and nest.line <= one.site.remark.line <= end
        ]
        if inside := inside or [verdicts.index(one) for one in starts[-1:]]:
            hottest = max(inside, key=lambda at: (shares[at], verdicts[at].site.remark.line))
            shares[hottest] += max(0, nest.share - sum(shares[at] for at in inside))
        else:
            found.append((nest, None))
    for (path, site), share in zip(verdicts, shares, strict=True):
        found.append((Spent(path, site.remark.line, site.remark.function, share), site))
    return sorted((one for one in found if one[0].share >= LEAST_SHARE), key=lambda one: -one[0].share)


def _sentences(site: NestSite | None) -> Iterator[str]:
    if site is None:
        yield "Its file is not among those that were analysed."
    elif site.remark.status == "kept":
        yield f"Kept because {site.remark.reason}."
        yield from [f"Advice: {site.remark.advice}."] * bool(site.remark.advice)


def _table(loops: Iterable[tuple[Spent, NestSite | None]], room: int) -> Table:
    rows = []
    for place, site in loops:
        cells = (f"{place.share:.1%}", f"{os.path.relpath(place.path)}:{place.line}", place.function)
        notes = [line for sentence in _sentences(site) for line in textwrap.wrap(sentence, room)]
        rows.append(Row((*cells, site.remark.status if site else ""), notes))
    return Table(("time", "loop", "function", "status"), rows, numeric=1)


def _summary(loops: Sequence[tuple[Spent, NestSite | None]]) -> str:
    if not loops:
        return "The profile places no time in a loop. Build the program with -g, and profile a longer run."
    optimized = sum(place.share for place, site in loops if site and site.remark.status == "optimized")
    others = sum(place.share for place, _ in loops) - optimized
    return f"{optimized:.0%} of the time is in loops that PACE optimizes, and {others:.0%} in other loops."


def as_text(loops: Sequence[tuple[Spent, NestSite | None]], columns: int) -> str:
    table = ["", *_table(loops, max(40, columns - 10)).lines()] if loops else []
    return "".join(f"{line}\n" for line in (_summary(loops), *table))


def as_html(loops: Sequence[tuple[Spent, NestSite | None]]) -> str:
    header = tag("header", tag("h1", "Loops by their time"), tag("p", _summary(loops)))
    return page("pace explain", [header, tag("main", _table(loops, 1000).html())])
