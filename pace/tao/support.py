"""The declarations that a file's generated code needs, once each."""

from __future__ import annotations

import re
from importlib.resources import files

from pace.target import Target


def support_for(code: str, prefix: str, target: Target) -> str:
    """The paragraphs of `support.h` that the code uses, directly or through one another."""
    text = files("pace.runtime").joinpath("support.h").read_text(encoding="utf-8")
    text = text.replace("pace_", prefix).replace("__errno_location", target.errno_function)
    helper = re.compile(rf"\b{prefix}\w+")
    wanted, kept = set(helper.findall(code)), list[str]()
    for paragraph in reversed(text.strip().split("\n\n")[1:]):
        mentioned = helper.findall(paragraph)
        if mentioned[0] in wanted:
            wanted.update(mentioned)
            kept.insert(0, f"{paragraph}\n\n")
    return "".join(kept)
