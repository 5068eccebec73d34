"""This module turns the results into the benchmark's table, and lists the worst losses."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean, median

from benchmarks.regret.timing import PACE, Result
from benchmarks.results import duration
from pace.plan.model import ORIGINAL

#: A case that takes longer than this natively is a loss below this speed. A shorter one may take so much longer.
LONG_SECONDS, LEAST_SPEED, MOST_ADDED_SECONDS = 1e-6, 0.9, 3e-9
_HEADINGS = ("cases", "losses", "worst", "regret", "small", "thin", "large", "under 1 us", "over +3 ns", "median ns")


def speed(result: Result) -> float:
    return result.seconds[ORIGINAL] / result.seconds[PACE]


def regret(result: Result) -> float:
    """Returns the time of PACE's build over that of the best candidate, the original among them."""
    return result.seconds[PACE] / min(result.seconds.values())


def _row(results: Sequence[Result]) -> list[str]:
    long = [one for one in results if one.seconds[ORIGINAL] > LONG_SECONDS]
    added = [one.seconds[PACE] - one.seconds[ORIGINAL] for one in results if one.seconds[ORIGINAL] <= LONG_SECONDS]

    def mean(values: list[float]) -> str:
        return f"{geometric_mean(values):.2f}" if values else "-"

    return [
        str(len(long)),
        str(sum(speed(one) < LEAST_SPEED for one in long)),
        f"{min(map(speed, long), default=1):.2f}",
        mean([regret(one) for one in long if len(one.terms) > 1]),
        *(mean([speed(one) for one in long if one.kind == kind]) for kind in ("small", "thin", "large")),
        str(len(added)),
        str(sum(time > MOST_ADDED_SECONDS for time in added)),
        f"{median(added) * 1e9:+.1f}" if added else "-",
    ]


def lines(results: Sequence[Result], listed: int) -> Iterator[str]:
    groups = {one.command: [other for other in results if other.command == one.command] for one in results}
    rows = {name: _row(some) for name, some in (groups | {"all": list(results)}).items()}
    width = max(map(len, rows))
    for name, cells in {"": list(_HEADINGS), **rows}.items():
        yield f"{name:{width}}" + "".join(
            f"{cell:>{len(title) + 2}}" for cell, title in zip(cells, _HEADINGS, strict=True)
        )
    losses = (one for one in results if one.seconds[ORIGINAL] > LONG_SECONDS and speed(one) < LEAST_SPEED)
    for one in sorted(losses, key=speed)[:listed]:
        yield f"{speed(one):.2f}  {_title(one)}, {duration(one.seconds[ORIGINAL])} natively"
    for one in results:
        yield from (f"WRONG  {_title(one)}: the output of {name} {fault}" for name, fault in one.wrong.items())


def _title(result: Result) -> str:
    return f"{result.kernel} at {'x'.join(map(str, result.shape))} under {result.command}"
