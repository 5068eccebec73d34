"""Cuts an application's plan down to what concerns one file, so that a build does not parse all of it each time."""

import json
import os
import re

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
    folder, real = os.path.dirname(os.path.realpath(plan_path)), os.path.realpath(source)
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
