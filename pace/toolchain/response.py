"""This module reads response files (`@FILE`) as gcc and clang do, and writes one for a long command line."""

import os

MAX_DEPTH = 32
MAX_FILES = 2000
#: Longer command lines travel in a response file.
_LONG_COMMAND_BYTES = 100_000
_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")
_SPACE = " \t\n\r\f\v"


def expand(arguments: list[str], folder: str = "") -> list[str]:
    """Replaces each `@FILE` by its words. A file that the two compilers would read differently is not expanded."""
    words = []
    pending = [(word, 0) for word in reversed(arguments)]
    files = 0
    while pending:
        word, depth = pending.pop()
        if not word.startswith("@") or (text := _read(os.path.join(folder, word[1:]))) is None:
            words.append(word)
            continue
        files += 1
        if depth >= MAX_DEPTH or files > MAX_FILES:
            return arguments
        pending += [(inner, depth + 1) for inner in reversed(split(text))]
    return words


def split(text: str) -> list[str]:
    """Splits a text into words. Unlike in a shell, a backslash escapes the next character in both kinds of quotes."""
    if text.isascii() and not any(mark in text for mark in "\\'\""):
        return text.split()
    words = []
    letters: list[str] = []
    quote = ""
    started = escaped = False
    for letter in text:
        if escaped:
            letters.append(letter)
            escaped = False
        elif letter == "\\":
            started = escaped = True
        elif letter == quote:
            quote = ""
        elif not quote and letter in "'\"":
            started, quote = True, letter
        elif quote or letter not in _SPACE:
            started = True
            letters.append(letter)
        elif started:
            words.append("".join(letters))
            started, letters = False, []
    return [*words, "".join(letters)] if started else words


def fit(native: list[str], arguments: list[str]) -> list[str]:
    """Returns a command that runs `native` on `arguments`, however many they are."""
    if sum(map(len, arguments)) < _LONG_COMMAND_BYTES or not hasattr(os, "memfd_create"):
        return [*native, *arguments]
    # A file in memory outlives `exec` and needs nobody to delete it.
    try:
        descriptor = os.memfd_create("arguments", 0)
        with open(descriptor, "wb", closefd=False) as stream:
            stream.write(os.fsencode("\n".join(map(_quote, arguments))))
    except OSError:
        return [*native, *arguments]  # A limit on the size of files holds in memory too.
    return [*native, f"@/dev/fd/{descriptor}"]


def _quote(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _read(path: str) -> str | None:
    # Reading a pipe would leave nothing in it for the native compiler.
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as stream:
            data = stream.read()
    except OSError:
        return None
    return None if data.startswith(_BYTE_ORDER_MARKS) or b"\0" in data else os.fsdecode(data)
