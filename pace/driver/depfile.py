"""This module adds the files that PACE reads to dependency files, so that editing one rebuilds the object."""

import os
import re

from pace.support.errors import UsageError
from pace.toolchain import flags
from pace.toolchain.command import Command, stem

#: The first rule ends at a line break that no backslash continues.
_RULE_END = re.compile(rb"(?<!\\)\n")


def add_prerequisites(command: Command, inputs: list[str], neighbours: list[str]) -> None:
    """Adds prerequisites to the command's dependency files.

    The build can do without `neighbours`, so they get phony rules, and deleting one does not stop make.
    """
    names, words = _names([*inputs, *neighbours]), _dependency_words(command)
    phony = b"".join(name + b":\n" for name in (names if "-MP" in words else _names(neighbours)))
    for depfile in filter(os.path.isfile, _depfiles(command, words)):
        try:
            with open(depfile, "r+b") as stream:
                rules = stream.read()
                if end := _RULE_END.search(rules):
                    added = b"".join(b" \\\n " + name for name in names)
                    stream.seek(end.start())
                    stream.write(added + rules[end.start() :] + phony)
        except OSError as error:
            raise UsageError(f"cannot update {depfile}: {error.strerror}") from None


def _names(paths: list[str]) -> list[bytes]:
    # A pipe is gone by the next build, and make cannot spell a line break.
    return [_escape(path) for path in dict.fromkeys(paths) if os.path.isfile(path) and "\n" not in path]


def _dependency_words(command: Command) -> list[str]:
    """Returns the dependency flags, with `-Wp,-MD,FILE` and `-MFFILE` spelled as `-MD -MF FILE`."""
    words = []
    for argument in command.having(flags.DEPENDENCY):
        first = argument.words[0]
        if first.startswith("-Wp,"):
            for word in first.split(",")[1:]:
                words += [word, "-MF"] if word in ("-MD", "-MMD") else [word]
        else:
            words += ["-MF", argument.value("-MF")] if first.startswith("-MF") else argument.words
    return words


def _depfiles(command: Command, words: list[str]) -> list[str]:
    if "-MD" not in words and "-MMD" not in words:
        return []
    if named := [words[index + 1] for index, word in enumerate(words[:-1]) if word == "-MF"]:
        return named[-1:]
    if command.output is not None:
        return [os.path.splitext(command.output)[0] + ".d"]
    return [stem(source) + ".d" for source in command.sources] if command.stage else []


def _escape(path: str) -> bytes:
    return re.sub(rb"([ \t#])", rb"\\\1", os.fsencode(path)).replace(b"$", b"$$")
