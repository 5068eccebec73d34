"""This module optimizes those files of a build in which a profile has time, to learn the verdicts on their loops."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir

from pace.report.explain.ranking import Verdict
from pace.report.kit.text import visible, write
from pace.report.nests.index import NestIndex
from pace.report.nests.loading import load
from pace.support.errors import UsageError

_DATABASES = ("compile_commands.json", os.path.join("build", "compile_commands.json"))


def verdicts_on(files: Sequence[str], arguments: Sequence[str]) -> list[Verdict]:
    """The `arguments` name a compilation database, or are flags for all files. A file that fails gets a warning."""
    found: dict[tuple[str, int, int], Verdict] = {}
    for folder, source, command in _commands(files, arguments):
        try:
            with chdir(folder):
                for site in NestIndex(*load(command)).sites:
                    path = os.path.realpath(site.remark.file)
                    found.setdefault((path, site.remark.line, site.remark.column), Verdict(path, site))
        except (UsageError, OSError) as error:
            write(sys.stderr, f"pace explain: warning: {visible(source)} is left out: {error}\n")
    return list(found.values())


def _commands(files: Sequence[str], arguments: Sequence[str]) -> Iterator[tuple[str, str, list[str]]]:
    """Yields the folder, the name and the compiler's arguments of each file to optimize."""
    named = [one for one in arguments if one.endswith(".json") and not one.startswith("-")]
    others = [one for one in arguments if one not in named]
    if not arguments:
        named = [one for one in _DATABASES if os.path.isfile(one)]
    if named:
        from pace.aap.program.database import read_database  # Only this form needs the partitioner.

        for entry in (one for one in read_database(named[0]).entries if one.path in files):
            yield entry.folder, entry.spelling, [*entry.native, *entry.settings, *others, entry.spelling]
        return
    sources = [one for one in others if one.endswith(".c") and not one.startswith("-")]
    hot = [os.path.relpath(one) for one in files if one.endswith(".c") and os.path.isfile(one)]
    for source in sources or hot:
        yield os.curdir, source, [*(one for one in others if one not in sources), source]
