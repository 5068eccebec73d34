"""This module writes the pieces of C that the partitioner splices into the user's declarations.

They pad arrays, and they turn definitions into declarations when a file is divided into program units.
"""

from collections.abc import Iterable


def around_padded_extent(amount: int) -> tuple[str, str]:
    """Returns what goes before and after an array's extent to increase it by `amount`."""
    return "(", f") + {amount}"


def padded_suffix(parameter: int | None, extents: Iterable[int]) -> str:
    """Returns the suffix for the name of a padded array, or of a function whose parameter at this position is one."""
    return f"__pace_padded{'' if parameter is None else parameter}_{'x'.join(map(str, extents))}"


def shared_static_suffix(checksum: int) -> str:
    """Returns the suffix for the name of a static that several program units share."""
    return f"__{checksum:08x}"


def function_name_literal(name: str) -> str:
    """Returns the string literal that stands for `__func__` in a function that was renamed."""
    return f'"{name}"'


def specifiers(*, extern: bool, hidden: bool = False) -> str:
    """Returns the specifiers for a name that is defined in another unit, hidden from other libraries, or both."""
    return "extern " * extern + '__attribute__((__visibility__("hidden")))' * hidden


def explicit_extent(extent: int) -> str:
    """Returns what goes between the brackets of `name[]` when the array loses its initializer."""
    return str(extent)


def end_of_declaration(*, old_style: bool) -> str:
    """Returns what replaces a function's body, or the parameters and the body of an old-style definition."""
    return "();" if old_style else ";"


def undefine_predefined_macros() -> str:
    """Returns the lines that keep preprocessed text from being expanded again.

    These three are the compilers' only predefined macros with unreserved names.
    """
    return "#undef linux\n#undef unix\n#undef i386\n"
