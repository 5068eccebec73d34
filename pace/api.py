"""PACE from Python: what `pace query` and `pace explain` tell. No other module is public.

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
from pace.report.query.questions import ORIGIN, Query, Unanswerable, parse_queries
from pace.support.errors import PlanRejected, UsageError
from pace.toolchain.native import NativeError
from pace.toolchain.processes import StepFailed

__all__ = ["Error", "Source"]


class Error(Exception):
    """The file cannot be analysed, or the question does not fit it. The message says why."""


@contextmanager
def _public_errors() -> Iterator[None]:
    try:
        yield
    except (UsageError, PlanRejected, NativeError, StepFailed, PlanError, Unanswerable) as error:
        raise Error(str(error)) from None


class Source:
    """A C file as `pace-cc` sees it under the flags of a build.

    A `nest` is a nest's name, its function's name, or a line in it. `after` is "plan" for the schedule that a build
    would use, or directives in the plan language; without it, a question is about the loops as they are written.
    """

    def __init__(self, path: str | os.PathLike[str], flags: Iterable[str] = ()) -> None:
        if isinstance(flags, str):
            raise TypeError("flags must be a list of words; shlex.split makes one")
        name = os.fspath(path)
        # A relative name that starts like a flag or a response file is still a file.
        name = os.path.join(os.curdir, name) if name.startswith(("-", "@")) else name
        with _public_errors():
            # After a flag, no word is taken for the name of a compiler.
            self._survey = NestIndex(*loading.load(["-c", *flags, name]))

    @property
    def plan(self) -> str:
        """What `pace plan` prints."""
        return self._survey.outcome.plan

    @property
    def warnings(self) -> list[str]:
        """What a build would say about the plan that `--pace-plan` names."""
        return list(self._survey.outcome.warnings)

    def explain(self, columns: int = 120) -> str:
        """What `pace explain` prints on a terminal of that width, without colour."""
        return terminal.as_text(self._survey, columns)

    def explain_html(self) -> str:
        """The page that `pace explain --html` writes."""
        return page.as_html(self._survey)

    def query(self, text: str) -> list[dict[str, Any]]:
        """The whole answer to each query in the text."""
        with _public_errors():
            return [answer(self._survey, query) for query in parse_queries(text)]

    def nests(self) -> list[dict[str, Any]]:
        """Each nest's verdict, lines and statements."""
        return list(self._ask("nests")["nests"])

    def dependences(self, nest: str | int) -> list[dict[str, Any]]:
        """The nest's dependences, as distance vectors."""
        return list(self._ask("dependences", nest)["dependences"])

    def parallel(self, nest: str | int, *, after: str = "") -> list[dict[str, Any]]:
        """Each loop, and whether its iterations are independent."""
        return list(self._ask("parallel", nest, after=after)["loops"])

    def footprint(
        self, nest: str | int, tile: Mapping[str, int], *, statement: str = "", after: str = ""
    ) -> dict[str, Any]:
        """The memory that a tile touches. `tile` gives loops their numbers of iterations."""
        loops = {name: [size] for name, size in tile.items()}
        return dict(self._ask("footprint", nest, statement, loops, after=after)["footprint"])

    def refusals(self, nest: str | int, directives: str, *, after: str = "") -> list[dict[str, Any]]:
        """Those of the directives that a build would refuse, and why. It is empty if they are legal."""
        return list(self._ask("legal", nest, directives=directives, after=after)["refusals"])

    def costs(
        self, nest: str | int, unroll: Mapping[str, Iterable[int]], *, statement: str = "", after: str = ""
    ) -> list[dict[str, Any]]:
        """The costs of a loop body for each combination of these loops' unroll factors."""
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
            return answer(self._survey, query)
