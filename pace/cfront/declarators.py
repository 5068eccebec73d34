"""This module reads the declared names off a declaration's tokens, which works even where the parser fails."""

from typing import NamedTuple

from pace.cfront.tokens import BASIC_TYPES, TAGS, TYPE_OPERATORS, Tokens, is_name


class Declared(NamedTuple):
    """These are the names that one declaration introduces."""

    names: tuple[str, ...]
    #: The `names` are typedef names.
    typedef: bool
    enumerators: tuple[str, ...]
    #: It gives a body to these structs, unions and enums.
    tags: tuple[str, ...]


def declared(tokens: Tokens, start: int, end: int) -> Declared:
    """Returns the names that the declaration in this range of tokens introduces."""
    words = tokens.words
    names = []
    typedef = typed = named = False
    index = start
    while index < end:
        word = words[index]
        following = max(index + 1, tokens.after_annotation(index))
        if word == "=":
            following = tokens.find((",", ";"), index, end)
        elif word == ",":
            named = False
        elif word in ("{", "[") or (word == "(" and named):
            following = tokens.after(index)
        elif word in TYPE_OPERATORS and words[index + 1] == "(":
            typed, following = True, tokens.after(index + 1)
        elif word in TAGS:
            typed, following = True, tokens.after_annotations(index + 1)
            following += is_name(words[following])
        elif is_name(word) and not named:
            next_word = words[tokens.after_annotations(index + 1)]
            implicit_int = next_word in (";", ",", "=", "[") or (
                next_word == "(" and words[index + 2] != "*" and words[tokens.after(index + 1)] in ("", ";")
            )
            if (typed or implicit_int) and next_word != "*" and not is_name(next_word):
                names.append(word)
                named = True
            typed = True
        typed = typed or word in BASIC_TYPES
        typedef = typedef or word == "typedef"
        index = following
    return Declared(tuple(names), typedef, *tagged(tokens, start, end))


def tagged(tokens: Tokens, start: int, end: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the enumerators and the tags that a range defines, at any depth but inside statement expressions."""
    words = tokens.words
    enumerators, tags = [], []
    index = start
    while index < end:
        if words[index] in TAGS:
            tag = tokens.after_annotations(index + 1)
            body = tag + is_name(words[tag])
            if words[index] == "enum" and words[body] == ":":
                body = tokens.find(("{", ";", ",", ")"), body, end)
            if words[body] == "{":
                tags += [words[tag]] if is_name(words[tag]) else []
                for item in tokens.split(",", body + 1, tokens.partner[body]) if words[index] == "enum" else ():
                    enumerators += [words[at] for at in item[:4] if is_name(words[at])][:1]
        index = tokens.after(index) if words[index] == "(" and words[index + 1] == "{" else index + 1
    return tuple(enumerators), tuple(tags)
