"""A stand-in for `cc -E` that is just enough for the kernels, so that no golden file depends on the host's headers."""

import re

#: What the kernels use of each header, for a target with 64-bit longs.
_HEADERS = {
    "math.h": "double sqrt(double); float sqrtf(float);",
    "stddef.h": "typedef unsigned long size_t;",
    "stdint.h": "typedef unsigned char uint8_t; typedef int int32_t;",
    "stdlib.h": "int abs(int);",
}
_DEFINITION = re.compile(r"^#define (\w+)\((.*?)\)((?:.*\\\n)*.*)", re.MULTILINE)


def preprocess(source, name):
    """Returns the source without comments, includes and macros. Each line keeps its number.

    A macro must have parameters, and the arguments of its uses may hold no commas or parentheses.
    """
    text = re.sub(r"/\*.*?\*/", _blank_lines, source, flags=re.DOTALL)
    text = re.sub(r"#include <(.*)>", lambda include: _HEADERS[include[1]], text)
    macros, text = _DEFINITION.findall(text), _DEFINITION.sub(_blank_lines, text)
    for macro, parameters, body in macros:
        text = _expand(text, macro, parameters.split(", "), body.replace("\\\n", ""))
    return f'# 1 "{name}"\n{text}'


def _blank_lines(match):
    return "\n" * match[0].count("\n")


def _expand(text, macro, parameters, body):
    def expansion(use):
        arguments = dict(zip(parameters, use[1].split(","), strict=True))
        return re.sub(r"\w+", lambda word: arguments.get(word[0], word[0]), body)

    return re.sub(rf"\b{macro}\(([^()]*)\)", expansion, text)
