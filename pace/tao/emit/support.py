"""The declarations that a file's generated code needs, once each."""

from __future__ import annotations

import re
from importlib.resources import files

from pace.toolchain.target import Target

#: The headers that each architecture adds to `common.h`. The first definition of a helper stands.
_HEADERS = {"x86_64": ("x86_64", "x86", "linux"), "aarch64": ("aarch64", "linux"), "i386": ("x86", "libc")}


def support_for(code: str, prefix: str, target: Target) -> str:
    """The paragraphs of `helpers/` that the code uses, each after those that it uses itself."""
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

    return closure(code)


def library_calls(support: str) -> list[str]:
    """The functions of the C library that these paragraphs call."""
    return re.findall(r'\) __asm__\("(\w+)"\)', support)


def can_copy_environment(target: Target) -> bool:
    """Whether threads can be given the floating-point modes of the caller."""
    return target.architecture in _HEADERS
