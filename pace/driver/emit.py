"""This module writes `--pace-emit`: preprocessed text that is fit to read, and to compile with another compiler.

The text of each system header is folded back into its `#include` line. A second preprocessing run, which keeps
directives (`-dI -dD`), tells how each was spelled and which of the user's macros it could see. Both runs enter the
same headers in the same order.
"""

import os
import re
from collections.abc import Iterator

from pace.driver.session import Session
from pace.driver.unit import Unit
from pace.support.records import Mutable, field
from pace.toolchain import processes, steps
from pace.toolchain.command import Command

_MARKER = re.compile(r'# (\d+) "((?:[^"\\]|\\.)*)"((?: \d)*)\s*$')
_INCLUDE = re.compile(r'#\s*(?:include|include_next|import)\s*(<[^>]*>|"[^"]*")')
_MACRO = re.compile(r"#(define|undef) ([\w$]+)(.*)")
_WORD = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|([\w$]+)""", re.DOTALL)
_ESCAPE = re.compile(r"\\([0-7]{3}|.)")


class _Fold(Mutable, dict=True):
    """A fold is a system header that the user's code included, with all that the header includes."""

    #: These `#include` lines stand for it.
    includes: list[str]
    #: These are the user's macros at that point, and those that the header defines. Each maps to the text after its
    #: name.
    user_macros: dict[str, str]
    macros: dict[str, str] = field(default_factory=dict)
    files: set[str] = field(default_factory=set)


def readable_c(session: Session, command: Command, unit: Unit) -> str:
    """Returns the text to emit, in Latin-1 that stands for bytes, as the preprocessed text is."""
    if unit.text is not None:
        text = unit.result.readable if unit.result and unit.is_optimized else unit.text
        try:
            listing = steps.preprocess(
                command, unit.source, *(unit.effective.for_preprocessing if unit.effective else ()), "-dI", "-dD"
            )
            return fold(text, processes.run_step("listing the includes", listing, session.stdin).decode("latin-1"))
        except Exception as error:
            unit.fault = unit.fault or processes.describe_fault(error)
    source = (session.stdin or b"").decode("latin-1") if unit.name == "-" else _read(unit.name)
    source = source.removeprefix("\xef\xbb\xbf")
    return "/* PACE left this file to the native compiler; --pace-report says why. */\n" + source


def fold(text: str, listing: str) -> str:
    """Replaces the system headers in `text` by `#include` lines. `listing` is the output of the second run."""
    folds = iter(_folds(listing))
    lines: list[str] = []
    # These macros are defined at the end of `lines`, and `ours` names those that we defined.
    defined: dict[str, str] = {}
    ours: set[str] = set()
    for kind, line in _walk(_rejoin(text)):
        if kind == "fold":
            header = next(folds)
            if header.includes:
                lines += _settings(header, defined, ours) + header.includes
            defined |= header.macros
        elif kind == "user" and not _MACRO.match(line):
            # The line has been expanded once, and must not be again.
            for name in sorted(_words(line) & defined.keys()):
                if defined.pop(name).strip() != name:
                    lines.append(f"#undef {name}")
            if line.strip() or (lines and lines[-1]):
                lines.append(line.rstrip())
    return "\n".join(lines).strip("\n") + "\n"


def _settings(header: _Fold, defined: dict[str, str], ours: set[str]) -> list[str]:
    """Returns the directives that give a header those of the user's macros that it mentions, such as `_GNU_SOURCE`."""
    lines = []
    for name in sorted(ours - header.user_macros.keys()):
        ours.remove(name)
        if defined.pop(name, None) is not None:
            lines.append(f"#undef {name}")
    if not header.user_macros:
        return lines
    wanted = set().union(*(_words(_read(_path(path))) for path in header.files)) & header.user_macros.keys()
    while more := {word for name in wanted for word in _words(header.user_macros[name])} - wanted:
        if not (more := more & header.user_macros.keys()):
            break
        wanted |= more
    for name, definition in header.user_macros.items():
        if name in wanted and (name not in ours or defined.get(name) != definition):
            # The compiler, or flags given by hand, may have defined a reserved name.
            lines += [f"#undef {name}"] if name in defined or name.startswith("_") else []
            lines.append(f"#define {name}{definition}".rstrip())
            defined[name] = definition
            ours.add(name)
    return lines


def _folds(listing: str) -> list[_Fold]:
    folds: list[_Fold] = []
    user_macros: dict[str, str] = {}
    pending = ""
    for kind, line in _walk(listing):
        macro = _MACRO.match(line)
        if kind == "fold":
            folds.append(_Fold(_include_lines(pending, line), dict(user_macros), files={line}))
            pending = ""
        elif kind == "system file":
            folds[-1].files.add(line)
        elif kind == "user file":
            pending = ""
        elif kind == "system" and macro:
            user_macros.pop(macro[2], None)
            _apply(macro, folds[-1].macros)
        elif kind == "user" and line.strip():
            _keep_repeated(pending, folds)
            pending = include[1] if (include := _INCLUDE.match(line)) else ""
            if macro:
                _apply(macro, user_macros)
    _keep_repeated(pending, folds)
    return folds


def _apply(macro: re.Match[str], macros: dict[str, str]) -> None:
    if macro[1] == "define":
        macros[macro[2]] = macro[3]
    else:
        macros.pop(macro[2], None)


def _include_lines(spelling: str, path: str) -> list[str]:
    if os.path.basename(path) == "stdc-predef.h":
        return []
    # A name in quotes is looked up beside the file that holds it, and the emitted file lies elsewhere.
    if not spelling.startswith("<"):
        spelling = f'"{os.fsencode(os.path.abspath(_path(path))).decode("latin-1")}"'
    return [f"#include {spelling}"]


def _keep_repeated(spelling: str, folds: list[_Fold]) -> None:
    """Keeps the line of a header that this compiler skipped, since another header had already brought it in.

    The next compiler's headers may not bring it in.
    """
    line = f"#include {spelling}"
    if spelling.startswith("<") and not any(line in header.includes for header in folds):
        for header in folds:
            if any(path.endswith("/" + spelling[1:-1]) for path in header.files):
                folds[-1].includes.append(line)
                return


def _rejoin(text: str) -> str:
    """Joins the lines that gcc breaks, with markers, before and after the expansion of a system header's macro."""
    lines: list[str] = []
    place = ("", 0)
    in_system = continues = False
    for line in text.split("\n"):
        if line.startswith("# ") and (marker := _MARKER.match(line)):
            marks = set(marker[3].split())
            was_in_system, in_system = in_system, "3" in marks
            is_same_line = (marker[2], int(marker[1]) + 1) == place and not marks & {"1", "2"}
            continues = is_same_line and in_system != was_in_system and not ("#" in lines[-1] or "//" in lines[-1])
            place = (marker[2], int(marker[1]))
            if not continues:
                lines.append(line)
            continue
        place = (place[0], place[1] + 1)
        if continues and not line.startswith("#"):
            rest = line.lstrip()
            touches = lines[-1].endswith(("(", "[", ".", " ")) or rest.startswith((",", ";", ")", "]"))
            lines[-1] += rest if touches else " " + rest
        else:
            lines.append(line)
        continues = False
    return "\n".join(lines)


def _walk(text: str) -> Iterator[tuple[str, str]]:
    """Yields each line as "user" or "system" text, and each file entered as a "fold", "system file" or "user file"."""
    depth = 0
    current = ""
    for line in text.split("\n"):
        marker = _MARKER.match(line) if line.startswith("# ") else None
        if marker is None:
            if depth or current != "<built-in>":
                yield "system" if depth else "user", line
            continue
        current, marks = _ESCAPE.sub(_unescape, marker[2]), marker[3].split()
        if "1" in marks and (depth or ("3" in marks and not current.startswith("<"))):
            yield "system file" if depth else "fold", current
            depth += 1
        elif "1" in marks:
            yield "user file", current
        elif "2" in marks and depth:
            depth -= 1


def _unescape(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 8)) if len(escape[1]) == 3 else escape[1]


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text)) - {""}


def _path(name: str) -> str:
    return os.fsdecode(name.encode("latin-1"))


def _read(path: str) -> str:
    """Returns the text of a regular file, and "" for anything else."""
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as stream:
        return stream.read().decode("latin-1")
