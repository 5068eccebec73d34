"""This module gives Python programs what `pace query` and `pace explain` print. No other module is public.

    source = pace.api.Source("solver.c", ["-O3", "-march=native"])
    for loop in source.parallel("multiply"):
        print(loop["loop"], loop["parallel"])

Answers are lists and dictionaries, as in `pace query --json`. docs/query.md describes their fields.
"""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from pace.plan.errors import PlanError
from pace.plan.parse import parse_directives
from pace.report.explain import page, terminal
from pace.report.nests import loading
from pace.report.nests.index import NestIndex
from pace.report.query.answers import answer
from pace.report.query.language import ORIGIN, Query, QueryError, parse_queries
from pace.support.errors import PlanRejected, UsageError
from pace.toolchain.native import NativeError
from pace.toolchain.processes import StepFailed

__all__ = ["Error", "Source"]


class Error(Exception):
    """The file cannot be analysed, or the query does not fit it. The message says why."""


@contextmanager
def _public_errors() -> Iterator[None]:
    try:
        yield
    except (UsageError, PlanRejected, NativeError, StepFailed, PlanError, QueryError) as error:
        raise Error(str(error)) from None


class Source:
    """A source is a C file as `pace-cc` sees it under the flags of a build.

    A `nest` is a nest's name, its function's name, or a line in it. `after` is "plan" for the schedule that a build
    would use, or directives in the plan language; without it, a query is about the loops as they are written.
    """

    def __init__(self, path: str | os.PathLike[str], flags: Iterable[str] = ()) -> None:
        if isinstance(flags, str):
            raise TypeError("flags must be a list of words; shlex.split makes one")
        name = os.fspath(path)
        # A relative name that starts like a flag or a response file is still a file.
        name = os.path.join(os.curdir, name) if name.startswith(("-", "@")) else name
        with _public_errors():
            # After a flag, no word is taken for the name of a compiler.
            self._index = NestIndex(*loading.load(["-c", *flags, name]))

    @property
    def plan(self) -> str:
        """This is the plan that `pace plan` prints."""
        return self._index.result.plan

    @property
    def warnings(self) -> list[str]:
        """These are the warnings that a build would give about the plan that `--pace-plan` names."""
        return list(self._index.result.warnings)

    def explain(self, columns: int = 120) -> str:
        """Returns what `pace explain` prints on a terminal of that width, without colour."""
        return terminal.as_text(self._index, columns)

    def explain_html(self) -> str:
        """Returns the page that `pace explain --html` writes."""
        return page.as_html(self._index)

    def query(self, text: str) -> list[dict[str, Any]]:
        """Returns the whole answer to each query in the text."""
        with _public_errors():
            return [answer(self._index, query) for query in parse_queries(text)]

    def nests(self) -> list[dict[str, Any]]:
        """Returns each nest's status, lines and statements."""
        return list(self._ask("nests")["nests"])

    def dependences(self, nest: str | int) -> list[dict[str, Any]]:
        """Returns the nest's dependences, as distance vectors."""
        return list(self._ask("dependences", nest)["dependences"])

    def parallel(self, nest: str | int, *, after: str = "") -> list[dict[str, Any]]:
        """Returns each loop, and whether its iterations are independent."""
        return list(self._ask("parallel", nest, after=after)["loops"])

    def footprint(
        self, nest: str | int, tile: Mapping[str, int], *, statement: str = "", after: str = ""
    ) -> dict[str, Any]:
        """Returns the memory that a tile touches. `tile` gives loops their numbers of iterations."""
        loops = {name: [size] for name, size in tile.items()}
        return dict(self._ask("footprint", nest, statement, loops, after=after)["footprint"])

    def refusals(self, nest: str | int, directives: str, *, after: str = "") -> list[dict[str, Any]]:
        """Returns the directives that a build would refuse, each with the reason. There are none if all are legal."""
        return list(self._ask("legal", nest, directives=directives, after=after)["refusals"])

    def costs(
        self, nest: str | int, unroll: Mapping[str, Iterable[int]], *, statement: str = "", after: str = ""
    ) -> list[dict[str, Any]]:
        """Returns the costs of a loop body for each combination of these loops' unroll factors."""
        return list(self._ask("costs", nest, statement, unroll, after=after)["costs"])

    def _ask(
        self,
        kind: str,
        nest: str | int = "",
        statement: str = "",
        loops: Mapping[str, Iterable[int]] | None = None,
        directives: str = "",
        after: str = "",
    ) -> dict[str, Any]:
        numbers = {name: list(map(operator.index, values)) for name, values in (loops or {}).items()}
        with _public_errors():
            before = None if after == "plan" else parse_directives(after, ORIGIN)
            query = Query(kind, str(nest), statement, numbers, parse_directives(directives, ORIGIN), before)
            return answer(self._index, query)
