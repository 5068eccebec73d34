"""This module makes the remarks on kept loops, and joins those of the two optimizers."""

from collections.abc import Sequence

from pace.compiler.job import Remark
from pace.ir.reasons import Reason, Why
from pace.ir.source import Declined, Location
from pace.support.isolate import Exhausted, Fault, describe

#: These reasons only say that the PAO did not look at a loop.
_PASSED_OVER = (Why.SINGLE_LOOP.name, Why.PREFILTERED.name)


def kept_remark(at: Location, function: str, name: str, declined: Declined) -> Remark:
    cause, place = declined.cause, declined.location
    text = f"{cause} (line {place.line})" if place and place.line != at.line else str(cause)
    remark = Remark(at.file, at.line, at.column, function, name, "kept", text, cause.advice, kind=cause.kind.name)
    return remark._replace(failed=cause.kind is Why.INTERNAL_ERROR)


def reason_for(error: Exception) -> Reason:
    if isinstance(error, Fault | Exhausted):
        return (Why.INTERNAL_ERROR if isinstance(error, Fault) else Why.LIMIT_REACHED)(str(error))
    return Why.RECURSION_IN_COMPILER() if isinstance(error, RecursionError) else Why.INTERNAL_ERROR(describe(error))


def given_way(nest: Remark) -> Remark:
    """Returns the remark on a nest whose code is dropped for that of a loop in masked lanes."""
    at = Location(nest.file, nest.line, nest.column)
    return kept_remark(at, nest.function, nest.nest, Declined(Why.MASKED_LANES_GAIN_MORE()))


def joined(of_nests: Sequence[Remark], of_loops: Sequence[Remark]) -> list[Remark]:
    """Returns one remark for each loop. If both optimizers keep a nest, the PAO's reason is the one that counts."""
    by_name = {remark.nest: remark for remark in of_loops}
    found: list[Remark] = []
    for remark in of_nests:
        other = by_name.pop(remark.nest, None)
        is_replaced = other and not remark.failed and (other.status == "optimized" or remark.kind in _PASSED_OVER)
        if other and is_replaced and remark.plan:
            # The nest's section switches its search off, which a replay needs as much as the loop's settings.
            other = other._replace(plan=f"{remark.plan}\n{other.plan}")
        found.append(other if other and is_replaced else remark)
    order = {remark.nest: number for number, remark in enumerate(of_loops)}
    for remark in by_name.values():
        later = (at for at, one in enumerate(found) if _stands_after(one, remark, order))
        found.insert(next(later, len(found)), remark)
    return found


def _stands_after(one: Remark, other: Remark, order: dict[str, int]) -> bool:
    if one.nest in order:
        return order[one.nest] > order[other.nest]
    return one.file == other.file and (one.line, one.column) > (other.line, other.column)
