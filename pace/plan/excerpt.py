"""Cuts an application's plan down to what concerns one file, so that a build does not parse all of it each time."""

import json
import os
import re
from collections.abc import Iterator

from pace.plan.spelling import quoted

_HEADING = re.compile(r"^[^\S\n]*pace-plan[^\S\n]*2\b", re.MULTILINE)
#: A file's section, laid out as `pace partition` prints it. Any other layout is left to the parser.
_FILE = re.compile(r'^file ("(?:[^"\\\n]|\\.)*") \{\n((?:(?: [^\n]*)?\n)*+)\}$', re.MULTILINE)
_INERT = re.compile(r'"(?:[^"\\\n]|\\.)*"|#[^\n]*')
_FACT = re.compile(r"\b(?:source|export|pad|inline)\b")


def is_application_plan(text: str) -> bool:
    return _HEADING.search(text) is not None


def may_have_facts(text: str) -> bool:
    """Whether it may give work to a file in which no nest looks promising."""
    return _FACT.search(_INERT.sub("", text)) is not None


def excerpt(text: str, plan_path: str, source: str) -> str:
    """Lines keep their numbers. A section whose path leads from the plan to this very file replaces its namesakes."""
    return _excerpt(text, os.path.dirname(os.path.realpath(plan_path)), source, os.path.realpath(source))


def possible_excerpts(text: str, source: str) -> Iterator[str]:
    """What a compile may have read of any plan, if all that is known of the compile is how it spelled its source."""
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
    """Nothing, if the section does not end where its layout suggests."""
    content = _INERT.sub("", section[2])
    try:
        name = str(json.loads(section[1]))
    except ValueError:
        return ""
    return name if content.count("{") == content.count("}") and "\0" not in name else ""
