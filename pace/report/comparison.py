"""This module words the summary of `pace compare` for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pace.report.kit.table import Row, Table
from pace.runtime.compare.comparison import WRONG
from pace.runtime.compare.summary import DIFFERENT, SAME
from pace.support.english import counted, duration

_Record = Mapping[str, Any]
#: A nest that PACE kept is listed only if it takes this share of the time.
_LEAST_SHARE = 0.01
_MOST_NESTS = 20


def lines_of(summary: _Record) -> Iterator[str]:
    yield from _outputs(summary)
    yield _speed(summary["speed"])
    for paragraph in (_nests(summary["nests"]), _causes(summary), _notes(summary)):
        if lines := list(paragraph):
            yield from ("", *lines)


def _outputs(summary: _Record) -> Iterator[str]:
    if summary["outputs"] == SAME:
        yield "The outputs are the same."
    for difference in summary["differences"]:
        yield from _difference("The builds differ in", difference, ("native:", "PACE:  "))
    for difference in summary["unsteady"]:
        yield from _difference("Even two native runs differ in", difference, ("one:  ", "other:"))
    if summary["unsteady"]:
        yield "That cannot be compared. Pass over what varies, such as a timing, with --ignore or --mask."


def _difference(opening: str, difference: _Record, labels: tuple[str, str]) -> Iterator[str]:
    yield f"{opening} {difference['output']}" + f", first at {difference['place']}" * bool(difference["place"]) + ":"
    yield from (f"  {label} {difference[side]}" for label, side in zip(labels, ("expected", "found"), strict=True))


def _speed(speed: _Record | None) -> str:
    if not speed:
        return "The times cannot be compared, since the runs ended in different ways."
    verdict = {"faster": "is faster", "slower": "is slower", "unclear": "is not clearly faster or slower"}
    ratio, low, high = (_factor(speed[name]) for name in ("speedup", "low", "high"))
    return (
        f"With PACE the program {verdict[speed['verdict']]}: {ratio} ({low} to {high}), from "
        f"{duration(speed['native_seconds'])} to {duration(speed['pace_seconds'])}, in {speed['runs']} runs of each."
    )


def _factor(ratio: float) -> str:
    return f"{ratio:.2f}x" if 0.1 <= ratio < 1000 else f"{ratio:.2g}x"


def _nests(nests: list[_Record]) -> Iterator[str]:
    optimized = [nest for nest in nests if nest["status"] == "optimized"]
    shown = [nest for nest in nests if nest["paths"] and (nest in optimized or nest["share"] >= _LEAST_SHARE)]
    if rows := [row for nest in shown[:_MOST_NESTS] for row in _rows(nest)]:
        yield from Table(["time", "calls", "nest", "place", "version that ran"], rows, numeric=2).lines()
    if len(shown) > _MOST_NESTS:
        yield f"--json lists {counted(len(shown) - _MOST_NESTS, 'more nest')}."
    if nests and not optimized:
        yield "PACE optimized no nest of this program. `pace explain` says why."
    elif idle := sum(not nest["paths"] for nest in optimized):
        yield f"No call was counted for {counted(idle, 'optimized nest')}."


def _rows(nest: _Record) -> Iterator[Row]:
    for path in sorted(nest["paths"], key=lambda path: -path["share"]):
        version = path["version"] or f"original, because {path['reason']}"
        yield Row([f"{path['share']:.1%}", str(path["calls"]), nest["name"], _place(nest), version])


def _place(nest: _Record) -> str:
    return f"{nest['file']}:{nest['line']}"


def _causes(summary: _Record) -> Iterator[str]:
    blamed = [nest for nest in summary["nests"] if nest["blame"]]
    yield from (f"The nest {nest['name']} at {_place(nest)} {nest['blame']}." for nest in blamed)
    if summary["outputs"] == DIFFERENT:
        yield from _advice(summary, [nest for nest in blamed if nest["blame"] == WRONG])
    elif not blamed and summary["speed"] and summary["speed"]["verdict"] == "slower":
        yield "No nest could be shown to cause the loss. It may be noise, or come from where the code lies in memory."
    if remedied := summary["remedied"]:
        outcome = {SAME: "are the same", DIFFERENT: "still differ"}.get(
            remedied["outputs"], "that can be compared agree"
        )
        yield f"With {'that nest' if len(blamed) == 1 else 'those nests'} native, the outputs {outcome}."
        yield _speed(remedied["speed"]).replace("With PACE the program", "The program then", 1)


def _advice(summary: _Record, wrong: list[_Record]) -> Iterator[str]:
    if summary["only_fusing"]:
        yield "The only cause is fused multiply-add: the outputs agree when both builds have -ffp-contract=off."
    elif any(nest["reassociates"] for nest in wrong):
        yield "Your flags let sums be reordered. For identical results, add -fno-fast-math -ffp-contract=off."
    elif wrong:
        if any(nest["contracts"] for nest in wrong):
            yield "Your flags allow fused multiply-add. For identical results, add -ffp-contract=off after them."
        yield "If the text that differs is a timing, pass over it with --ignore or --mask."
        yield "Otherwise the program may have undefined behaviour, or PACE may have a bug."
    else:
        yield "No nest could be shown to cause this. Pass over a timing or a date with --ignore or --mask."


def _notes(summary: _Record) -> Iterator[str]:
    yield from summary["notes"]
    if summary["busy"]:
        yield f"Warning: {summary['busy']}."
