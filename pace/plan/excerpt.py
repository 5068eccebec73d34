"""This module cuts an application's plan down to one file's part, so that a compile need not parse all of it."""

import json
import os
import re
from collections.abc import Iterator

from pace.plan.spelling import quoted

_HEADING = re.compile(r"^[^\S\n]*pace-plan[^\S\n]*2\b", re.MULTILINE)
#: This matches a file's section as `pace partition` lays it out. Any other layout is left to the parser.
_FILE = re.compile(r'^file ("(?:[^"\\\n]|\\.)*") \{\n((?:(?: [^\n]*)?\n)*+)\}$', re.MULTILINE)
_INERT = re.compile(r'"(?:[^"\\\n]|\\.)*"|#[^\n]*')
_FACT = re.compile(r"\b(?:source|export|pad|inline)\b")


def is_application_plan(text: str) -> bool:
    return _HEADING.search(text) is not None


def may_have_facts(text: str) -> bool:
    """Returns whether the plan may give work to a file in which no nest looks promising."""
    return _FACT.search(_INERT.sub("", text)) is not None


def excerpt(text: str, plan_path: str, source: str) -> str:
    """Returns the plan without the sections of other files. Lines keep their numbers.

    A section whose path leads from the plan to this very file replaces the others with the same base name.
    """
    return _excerpt(text, os.path.dirname(os.path.realpath(plan_path)), source, os.path.realpath(source))


def possible_excerpts(text: str, source: str) -> Iterator[str]:
    """Yields each text that a compile may have read of a plan, given only how it spelled the name of its source."""
    if not is_application_plan(text):
        yield text
        return
    # Nothing lies under this folder, so only equal names lead to one file.
    folder, base = os.devnull, os.path.basename(source)
    names = [os.path.join(os.devnull, "elsewhere", base), *filter(None, map(_name, _FILE.finditer(text)))]
    for name in sorted(names, key=lambda name: os.path.basename(name) != base):
        yield _excerpt(text, folder, source, os.path.realpath(os.path.join(folder, name)))


def _excerpt(text: str, folder: str, source: str, real: str) -> str:
    wanted = {os.path.basename(source), os.path.basename(real)}
    sections = {found.start(): name for found in _FILE.finditer(text) if (name := _name(found))}
    namesakes = {at for at, name in sections.items() if os.path.basename(name) in wanted}
    exact = {at for at in namesakes if os.path.realpath(os.path.join(folder, sections[at])) == real}

    def cut(found: re.Match[str]) -> str:
        if found.start() in exact:
            return f"file {quoted(source)} {{\n{found[2]}}}"
        if found.start() not in sections or (found.start() in namesakes and not exact):
            return found[0]
        return "\n" * found[0].count("\n")

    return _FILE.sub(cut, text)


def _name(section: re.Match[str]) -> str:
    """Returns the name of a file's section, or "" if the section does not end where its layout suggests."""
    content = _INERT.sub("", section[2])
    try:
        name = str(json.loads(section[1]))
    except ValueError:
        return ""
    return name if content.count("{") == content.count("}") and "\0" not in name else ""
