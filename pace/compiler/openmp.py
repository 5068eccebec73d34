"""The threads of `--pace-parallel` need `-fopenmp`. This module prepares a file that is built without it."""

import re

from pace.aap.facts.index import Index
from pace.cfront.openmp import directive
from pace.cfront.tokens import Tokens
from pace.tao.emit.support import simd_pragma
from pace.toolchain.target import Target

_PRAGMA = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+omp\b.*", re.MULTILINE)
#: These directives mean the same under `-fopenmp-simd` and `-fopenmp`.
_SAME = re.compile(r"omp\s+(simd|scan|tile|unroll|assume|declare\s+(simd|reduction)|ordered\b.*\bsimd)\b")
_SIMD_CLAUSES = ("private", "lastprivate", "reduction", "linear", "collapse", "safelen", "simdlen", "aligned")


def ready_for_openmp(text: str, target: Target) -> str:
    """Returns text that means under `-fopenmp` what this one means without it. Every offset stays as it is."""
    text = _PRAGMA.sub(lambda found: _as_heeded(found[0], target).ljust(len(found[0])), text)
    return _without_stubs(text, target) if "omp_get_" in text else text


def _without_stubs(text: str, target: Target) -> str:
    """Renames the file's static stubs for OpenMP's functions, which would capture our calls and the compiler's."""
    stubs = {name for name in Index(text, target).statics if name.startswith("omp_get_")}
    prefix = next(one for number in range(10_000) if (one := f"omp{number:04}_") not in text)
    tokens, pieces, done = Tokens(text, 0, len(text) if stubs else 0, target), list[str](), 0
    for start in (start for word, (start, _) in zip(tokens.words, tokens.spans, strict=True) if word in stubs):
        pieces += [text[done:start], prefix]
        done = start + len(prefix)
    return "".join([*pieces, text[done:]])


def _as_heeded(pragma: str, target: Target) -> str:
    """Returns what is left of a directive under the user's flags."""
    if not target.openmp_simd:
        return ""
    if _SAME.search(pragma):
        return pragma
    found = directive(pragma.lstrip(), target)
    if found is None or not {"simd", "loop"} & set(found.construct.split()):
        return ""
    tokens, clauses = found.tokens, list[str]()
    for name, where in found.clauses:
        is_for_simd = name == "if" and (tokens.words[where.start + 1] != ":" or tokens.words[where.start] == "simd")
        if name in _SIMD_CLAUSES or is_for_simd:
            clauses.append(tokens.text[tokens.spans[where.start - 2][0] : tokens.spans[where.stop][1]])
    return simd_pragma(clauses)
