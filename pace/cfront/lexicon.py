"""This module describes C's tokens by pieces of regular expressions, which are to be compiled with `re.ASCII`."""

LETTER = r"[\w$\x80-\xff\\]"
NAME = rf"[A-Za-z_$\x80-\xff\\]{LETTER}*"
NUMBER = r"\.?\d(?:[eEpP][+-]|'\w|[\w.])*"
DIRECTIVE = r"\#[^\n]*"
COMMENT = r"/\*(?s:.*?)(?:\*/|\Z)|//[^\n]*"
STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
CHARACTER = r"'[^'\\\n]*(?:\\.[^'\\\n]*)*'?"
#: This matches what follows the `R"` of a GNU raw string.
RAW_TAIL = r'(?P<fence>[^\s()\\"]{0,16})\((?s:.*?)(?:\)(?P=fence)"|\Z)'
#: This matches text whose braces and words mean nothing. Every branch starts with a literal, which lets `re` skip ahead
#: quickly.
INERT = (
    rf'"(?:(?<=\bR")|(?<=\b[LuU]R")|(?<=\bu8R")){RAW_TAIL}|{STRING}|'
    rf"'(?:(?<![0-9a-fA-F]')|(?<=u8')|(?<=case')|(?<=else')){CHARACTER[1:]}|{DIRECTIVE}|{COMMENT}"
)
DIGRAPHS = {"<%": "{", "%>": "}", "<:": "[", ":>": "]"}

#: These words may be followed by a parenthesis, but name no function.
NOT_FUNCTIONS = frozenset(
    """if else for while do switch return case sizeof void char short int long float double signed unsigned const
    volatile static extern inline register restrict _Bool bool _Complex _Atomic _Alignas alignas _Alignof alignof
    __alignof __alignof__ _Generic _Static_assert static_assert typeof __typeof __typeof__ typeof_unqual _BitInt
    __attribute __attribute__ __declspec __extension__ __real__ __imag__ __restrict __restrict__ __inline __inline__
    asm __asm __asm__ __int128""".split()  # noqa: SIM905
)


def partners(words: list[str]) -> dict[int, int]:
    """Maps the index of each bracket to that of its match. A bracket that is never closed reaches the last word."""
    found = {}
    opened = []
    for index, word in enumerate(words):
        if word in {"(", "[", "{"}:
            opened.append(index)
        elif word in {")", "]", "}"} and opened:
            found[index] = opened.pop()
            found[found[index]] = index
    found.update(dict.fromkeys(opened, len(words) - 1))
    return found
