"""This module prints the declarations that all of a file's generated code shares."""

from __future__ import annotations

import re
from collections.abc import Iterable
from importlib.resources import files

from pace.ir import libm
from pace.toolchain.target import Target

#: These are the headers that each architecture adds to `common.h`. The first definition of a helper stands.
_HEADERS = {"x86_64": ("x86_64", "x86", "linux"), "aarch64": ("aarch64", "linux"), "i386": ("x86", "libc")}


def preamble(code: str, declarations: Iterable[str], prefix: str, target: Target) -> str:
    """Returns what must stand ahead of a file's generated code: the helpers that it calls, and its declarations."""
    # The emitted file must pass `-pedantic-errors -Werror`, with C99 in it and words that only one compiler knows.
    warnings = ["attributes", "unknown-pragmas"]
    warnings += ["pedantic", "long-long", "declaration-after-statement"] * (target.standard < 1999)
    ignored = "".join(f'#pragma GCC diagnostic ignored "-W{name}"\n' for name in warnings)
    shared = support_for(code, prefix, target) + "".join(f"{text}\n" for text in dict.fromkeys(declarations))
    # Under the user's `#pragma GCC visibility`, the library functions that these declare would not link.
    return f"{ignored}#pragma GCC visibility push(default)\n{shared}#pragma GCC visibility pop\n\n"


def simd_pragma(clauses: Iterable[str]) -> str:
    """Returns an `omp simd` directive with these clauses of the user's."""
    return f"#pragma omp simd {''.join(clauses)}".rstrip()


def support_for(code: str, prefix: str, target: Target) -> str:
    """Returns the paragraphs of `helpers/` that the code uses, each after those that it uses itself."""
    helper, paragraphs = re.compile(rf"\b{prefix}\w+"), dict[str, str]()
    for header in (*_HEADERS.get(target.architecture, ("libc",)), "common"):
        text = files("pace.tao.emit").joinpath("helpers", f"{header}.h").read_text(encoding="utf-8")
        text = text.replace("pace_", prefix).replace("__errno_location", target.errno_function)
        for paragraph in text.strip().split("\n\n")[1:]:
            paragraphs.setdefault(helper.findall(paragraph)[0], paragraph)

    def closure(text: str) -> str:
        wanted = set(helper.findall(text))
        # A paragraph is taken out as it is placed, so none is placed twice.
        taken = (paragraphs.pop(name, "") for name in list(paragraphs) if name in wanted)
        return "".join(f"{closure(paragraph)}{paragraph}\n\n" for paragraph in taken if paragraph)

    return closure(code) + _vector_prototypes(code, prefix)


def _vector_prototypes(code: str, prefix: str) -> str:
    """Declares the vector variants of libm that the code calls. A variant's name gives its type."""
    lines = []
    for name, lanes, parameters, function in sorted(set(re.findall(rf"\b{prefix}(ZGV.N(\d+)(v+)_(\w+))\(", code))):
        element, size = ("double", 8) if function in libm.REAL_FUNCTIONS else ("float", 4)
        kind = f"{element} __attribute__((__vector_size__({int(lanes) * size})))"
        head = f"extern {kind} {prefix}{name}({', '.join([kind] * len(parameters))})"
        lines.append(f'{head} __asm__("_{name}") __attribute__((__const__, __nothrow__));\n')
    return "".join(lines)


def library_calls(support: str) -> list[str]:
    """Returns the functions of the C library that these paragraphs call."""
    return re.findall(r'\) __asm__\("(\w+)"\)', support)


def can_copy_environment(target: Target) -> bool:
    """Tells whether threads can be given the floating-point modes of the caller."""
    return target.architecture in _HEADERS
