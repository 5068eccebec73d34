"""This module tracks the pragmas whose effect outlasts the next statement."""

import re
from bisect import bisect_left, bisect_right

from pace.cfront.skim import Outline
from pace.toolchain.target import Target

_LAYOUT = re.compile(r"pack\b|scalar_storage_order|ms_struct|options\s+align|align\b")
_PACK = re.compile(r"pack\((|push|pop|(?:push,)?(?:1|2|4|8|16))\)")
_UNPACKED = 1 << 30
_FLOATING = re.compile(
    r"STDC (FENV_ACCESS ON|FENV_ROUND|FP_CONTRACT|CX_LIMITED_RANGE)|clang fp|float_control|fenv_access"
)
_OPTIONS = re.compile(r"GCC (optimize|target)|clang optimize off|clang section")
_NAMES = re.compile(r"[^\s,()=]+")


class Pragmas:
    """This class records which pragmas are in force at each offset of a file."""

    def __init__(self, outline: Outline, target: Target) -> None:
        #: From each of these offsets on, members are aligned to at most so many bytes. None stands for the unknown.
        self._packing: list[tuple[int, int | None]] = [(-1, _UNPACKED)]
        self._pushed: list[int | None] = []
        self.weak: set[str] = set()
        #: These names stand for another symbol, or for a different object in each thread.
        self.indirect: set[str] = set()
        self._offsets = [-1]
        self._in_force = [""]
        #: These pragmas concern only the function which they are in or stand before.
        self._local: list[tuple[int, str]] = []
        starts = [function.body for function in outline.functions]
        options = floating = ""
        saved: dict[str, list[str]] = {"options": [], "floating": [], "regions": []}
        for offset, spelled in outline.pragmas:
            text = " ".join(spelled.split())
            function = bisect_right(starts, offset) - 1
            inside = function >= 0 and offset < outline.functions[function].end
            if _LAYOUT.match(text):
                self._packing.append((offset, self._packed_by(text.replace(" ", ""))))
            elif text.startswith(("weak ", "redefine_extname ")):
                self.weak.update(_NAMES.findall(text)[1:])
                self.indirect.update(_NAMES.findall(text)[1:])
            elif text == "GCC push_options":
                saved["options"].append(options)
            elif text == "GCC pop_options":
                options = saved["options"].pop() if saved["options"] else options
            elif text in ("GCC reset_options", "clang optimize on"):
                options = ""
            elif match := _OPTIONS.match(text):
                options = match.group()
            elif match := _FLOATING.match(text):
                if inside:
                    self._local.append((offset, match.group()))
                elif "pop" in text and saved["floating"]:
                    floating = saved["floating"].pop()
                else:
                    saved["floating"] += [floating] if "push" in text else []
                    floating = match.group()
            elif re.match(r"clang attribute (\w+\.)?push", text):
                saved["regions"].append("clang attribute")
            elif re.match(r"clang attribute (\w+\.)?pop", text):
                del saved["regions"][-1:]
            elif target.openmp_simd or target.openmp:
                self._openmp(offset, text, saved["regions"])
            self._offsets.append(offset)
            self._in_force.append(options or floating or "".join(saved["regions"][-1:]))

    def _packed_by(self, pragma: str) -> int | None:
        """Follows the forms of `#pragma pack` on which gcc and clang agree. After any other, nothing is known."""
        current, match = self._packing[-1][1], _PACK.fullmatch(pragma)
        if current is None or not match or (match[1] == "pop" and not self._pushed):
            return None
        if match[1] == "pop":
            return self._pushed.pop()
        self._pushed += [current] * match[1].startswith("push")
        return current if match[1] == "push" else int(match[1].removeprefix("push,") or _UNPACKED)

    def packing(self, start: int, end: int) -> int | None:
        """Returns the greatest alignment of the members of a struct between these offsets, or None if it is unknown."""
        first, last = (bisect_left(self._packing, (offset,)) for offset in (start, end))
        return self._packing[first - 1][1] if first == last else None

    def _openmp(self, offset: int, text: str, regions: list[str]) -> None:
        if text.startswith("omp threadprivate"):
            self.indirect.update(_NAMES.findall(text)[2:])
        elif text == "omp declare target" or text.startswith(("omp begin declare", "omp begin assumes")):
            regions.append(text)
        elif text.startswith(("omp end declare", "omp end assumes")):
            del regions[-1:]
        elif text.startswith(("omp declare simd", "omp declare variant")):
            self._local.append((offset, " ".join(_NAMES.findall(text)[:3])))

    def governing(self, lead: int, start: int, end: int) -> str:
        """Returns a pragma that changes how a declaration is compiled, or "". Those before it start at `lead`."""
        states = self._in_force[bisect_left(self._offsets, start) - 1 : bisect_left(self._offsets, end)]
        local = self._local[bisect_left(self._local, (lead, "")) : bisect_left(self._local, (end, ""))]
        return next(filter(None, [*states, *(text for _, text in local)]), "")
