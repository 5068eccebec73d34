"""This module takes preprocessed text apart with the methods of `str` alone.

It runs on every compiled file, and importing `re` and compiling patterns would take longer than the work itself.
"""

from pace.cfront.lexicon import DIGRAPHS

_PUNCTUATION = "()[]{};,?:~!%^&*-+=|<>/'"
#: These operators are put together again. The shifts come first, so that `<<=` is made from `<<` and `=`.
_OPERATORS = ("++", "--", "->", "&&", "||", "<<", ">>", *(f"{first}=" for first in "=!<>+-*/%&|^"), "<<=", ">>=")
_SPACES = str.maketrans("\t\n\v\f\r", "     ")
_SEPARATORS = str.maketrans(dict.fromkeys(f'{_PUNCTUATION}."', " "))
_RAW_PREFIXES = ("R", "LR", "uR", "UR", "u8R")
_LONGEST_FENCE = 16


def is_letter(character: str) -> bool:
    """Returns whether the character can be part of a name."""
    return character.isalnum() or character in ("_", "$", "\\") or character >= "\x80"


def is_word(word: str) -> bool:
    """Returns whether one of the results of `words_of` is a name or a keyword."""
    return is_letter(word[:1]) and not "0" <= word[0] <= "9"


def bare_code(text: str) -> tuple[str, list[tuple[int, str]]]:
    """Returns a text of the same length in which only code is left, and the directives with their offsets.

    Comments and directives become spaces, each literal becomes one apostrophe, and digraphs become brackets.
    """
    pieces, directives, done = list[str](), list[tuple[int, str]](), 0
    openings, ended = ("#", '"', "'", "/*", "//"), text + "#\"'/*//"
    upcoming = [ended.find(opening) for opening in openings]
    while (start := min(upcoming)) < len(text):
        which = upcoming.index(start)
        if start >= done and (end := _inert_end(text, start, openings[which])) > start:
            if text[start] == "#":
                directives.append((start, text[start:end]))
            pieces += (text[done:start], ("'" if text[start] in "\"'" else "").ljust(end - start))
            done = end
        upcoming[which] = ended.find(openings[which], max(done, start + 1))
    code = "".join(pieces) + text[done:]
    for digraph, bracket in DIGRAPHS.items():
        if digraph.strip("<>") in code:
            code = code.replace(digraph, f"{bracket} " if digraph[0] == "<" else f" {bracket}")
    return code, directives


def _inert_end(text: str, start: int, opening: str) -> int:
    """Returns the end of a directive, comment or literal, or `start` for an apostrophe between digits."""
    if opening in ("#", "//"):
        return find(text, "\n", start)
    if opening == "/*":
        return min(find(text, "*/", start + 2) + 2, len(text))
    first = start
    while first and is_letter(text[first - 1]):
        first -= 1
    prefix = text[first:start]
    if opening == "'" and prefix and (prefix[0].isdigit() or text[first - 1 : first] == "'"):
        return start
    if opening == '"' and prefix in _RAW_PREFIXES:
        fence, parenthesis, _ = text[start + 1 : start + _LONGEST_FENCE + 2].partition("(")
        if parenthesis and not any(character in ' \t\n)\\"' for character in fence):
            return min(find(text, f'){fence}"', start + len(fence) + 2) + len(fence) + 2, len(text))
    end = start
    while (end := find(text, opening, end + 1)) < len(text):
        escapes = end - 1
        while text[escapes] == "\\":
            escapes -= 1
        if (end - escapes) % 2:
            break
    return find(text, "\n", start, min(end + 1, len(text)))


def find(text: str, wanted: str, start: int, end: int | None = None) -> int:
    """Returns the first offset of a string in a range of the text, or else the end of the range."""
    found = text.find(wanted, start, end)
    return found if found >= 0 else len(text) if end is None else end


def braces_of(code: str) -> dict[int, int]:
    """Maps the offset of each opening brace to the offset after its match, or to the end of the code."""
    ends, opened = {}, []
    opening, closing = find(code, "{", 0), find(code, "}", 0)
    while opening != closing:
        if opening < closing:
            opened.append(opening)
            opening = find(code, "{", opening + 1)
        else:
            if opened:
                ends[opened.pop()] = closing + 1
            closing = find(code, "}", closing + 1)
    return ends | dict.fromkeys(opened, len(code))


def offsets_of(word: str, code: str, start: int, end: int) -> list[int]:
    """Returns the offsets at which a whole word stands in a range of bare code."""
    found = []
    while (at := code.find(word, start, end)) >= 0:
        start = at + len(word)
        if not is_letter(code[start : start + 1]) and not is_letter(code[at - 1 : at]):
            found.append(at)
    return found


def words_of(code: str) -> list[str]:
    """Splits bare code into approximate tokens. A member's name keeps a dot in front, even after `->`."""
    operators = [operator for operator in _OPERATORS if operator in code]
    for character in _PUNCTUATION:
        if character in code:
            code = code.replace(character, f" {character} ")
    # Characters that were adjacent are now exactly two spaces apart.
    for operator in operators:
        code = code.replace(f" {operator[:-1]}  {operator[-1]} ", f" {operator} ")
    words = _split(code.replace("-> ", "-> .").replace(".", " ."))
    if "." in words:
        for index in range(len(words) - 1):
            if words[index] == "." and is_word(words[index + 1]):
                words[index : index + 2] = "", f".{words[index + 1]}"
        return list(filter(None, words))
    return words


def names_in(text: str) -> set[str]:
    """Returns the names, keywords and numbers of a text. That takes much less time than `words_of`."""
    return set(_split(text.translate(_SEPARATORS)))


def _split(text: str) -> list[str]:
    # Some bytes of UTF-8 are spaces in Latin-1.
    return text.split() if text.isascii() else list(filter(None, text.translate(_SPACES).split(" ")))
