"""This module writes the C that counts the iterations of loops, to train the model of trip counts.

for (init; test; step)   =>   if (pace_entries[n]++, 0) {} else
    body                      for (init; (test) && (pace_trips[n]++, 1); step) body

Each inserted `if` has its own `else`, so that an `else` of the program keeps its partner.
"""

import os
from collections.abc import Iterable

#: This header defines the counters and the helpers. It must be included ahead of the program.
HEADER = os.path.join(os.path.dirname(__file__), "counters.h")


def count_entry(loop: int) -> str:
    """Returns what goes before a loop to count how often it is entered."""
    return f" if (pace_entries[{loop}]++, 0) {{}} else\n"


def around_counted_test(loop: int, *, is_empty: bool) -> tuple[str, str]:
    """Returns what goes before and after a loop's test to count the iterations."""
    return "(1" if is_empty else "(", f") && (pace_trips[{loop}]++, 1)"


def skip_body() -> str:
    """Returns what goes before a loop's body to keep it from running."""
    return " if (1) {} else "


def kernel_main(calls: Iterable[Iterable[str]]) -> str:
    """Returns a `main` that calls `kernel` with one of the argument lists. The command line gives its number."""
    lines = (f"if (atoi(argv[1]) == {number}) kernel({', '.join(call)});" for number, call in enumerate(calls))
    return "\n".join(["int main(int argc, char **argv) {", *lines, "return 0; }\n"])


def scalar_argument(value: float) -> str:
    return repr(value)


def array_argument(size: int, offset: int | None) -> str:
    """Returns a pointer to `size` bytes, which are read from this offset of the standard input or else are zeros."""
    return f"pace_zeros({size})" if offset is None else f"pace_input({offset}, {size})"


def row_pointers_argument(array: str, rows: int, size: int) -> str:
    """Returns a table of pointers to the rows of an array of `size` bytes."""
    return f"pace_rows({array}, {rows}, {size})"


def struct_argument(array: str, rows: int, columns: int) -> str:
    """Returns a pointer to a struct that holds an array and its two extents."""
    return f"(void *)&(struct pace_table){{{rows}, {columns}, {array}}}"
