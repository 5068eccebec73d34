"""Makes names hide each other, without changing what a program means.

A program is printed with a name of its own for everything. A name of block scope may then take the spelling of any
other that its block does not mention. This works on the printed lines, so that it reaches all that the printer
declares: parameters, counters, temporaries, row pointers, statics, enumerators and typedefs.

    int g1;                                   int g1;
    int h2(int x3) { return x3 * g1; }   =>   int h2(int i) { return i * g1; }
    ... enum { g4 = 5 };                      ... enum { g1 = 5 };
        a[i] = h2(a[i]) + g4;                     a[i] = h2(a[i]) + g1;

A function is a list of lines, in which indentation shows the blocks.
"""

import re

#: Not the members of structs, nor the suffixes of numbers.
_IDENTIFIER = re.compile(r"(?<![\w.>])[A-Za-z_]\w*")
_BLOCK_SCOPE = re.compile(r"[a-z]+\d+|[ijkluvtnmp]|steps|flag|alpha|shape")
#: The program's own names end in its seed. The others are functions of prelude.h that a helper may call.
_FILE_SCOPE = re.compile(r"[a-z]+\d*_\d+|(fabs|sqrt|floor)f?")
_BODY_INDENT = 4


def _names(lines):
    return list(dict.fromkeys(name for line in lines for name in _IDENTIFIER.findall(line)))


def _indent(line):
    return len(line) - len(line.lstrip())


def _block(function, name):
    """The lines of the innermost block that holds every mention of the name. Parameters belong to the outermost."""
    mentions = [at for at, line in enumerate(function) if name in _IDENTIFIER.findall(line)]
    if not mentions:
        return range(0)
    start, stop = mentions[0], mentions[-1] + 1
    depth = min(map(_indent, function[start:stop]))
    if depth <= _BODY_INDENT:
        return range(len(function))
    while _indent(function[start - 1]) >= depth:
        start -= 1
    while _indent(function[stop]) >= depth:
        stop += 1
    return range(start, stop)


def _rename(function, name, spelling):
    block = _block(function, name)
    if spelling in _names(function[block.start : block.stop]):
        return function
    return [_IDENTIFIER.sub(lambda found: spelling if found[0] == name else found[0], line) for line in function]


def renamed(functions, renames):
    """A rename that would change the meaning is left out, so any renames suit any program."""
    for name, spelling in renames:
        functions = [_rename(function, name, spelling) for function in functions]
    return functions


def _possible(functions, ahead):
    everything = _names([*ahead, *(line for function in functions for line in function)])
    spellings = [name for name in everything if _BLOCK_SCOPE.fullmatch(name) or _FILE_SCOPE.fullmatch(name)]
    for function in functions:
        for name in filter(_BLOCK_SCOPE.fullmatch, _names(function)):
            block = _block(function, name)
            taken = _names(function[block.start : block.stop])
            yield from ((name, spelling) for spelling in spellings if spelling not in taken)


def _weight(name, spelling):
    """Counters and parameters are many, and would crowd out each `Named`, whose name starts with g."""
    return (10 if name[0] == "g" else 1) * ((30 if "_" in spelling else 5) if spelling[0] == "g" else 1)


def choose_renames(functions, ahead, choice):
    """Pairs of a name and its new spelling. `ahead` is the lines at file scope."""
    renames = []
    for _ in range(choice.choice((1, 1, 2, 3, 6))):
        if pairs := list(_possible(functions, ahead)):
            renames += choice.choices(pairs, [_weight(*pair) for pair in pairs])
            functions = renamed(functions, renames[-1:])
    return tuple(renames)
