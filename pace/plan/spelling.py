"""These functions write names as a plan spells them."""

import re


def name_or_quoted(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", name) else quoted(name)


def quoted(name: str) -> str:
    """Quotes a name. An unprintable character, or a byte that is not UTF-8, is escaped as its UTF-16 units."""

    def spelled(character: str) -> str:
        if character.isprintable():
            return "\\" * (character in '\\"') + character
        return "".join(f"\\u{unit}" for unit in character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split())

    return '"' + "".join(map(spelled, name)) + '"'
