"""These functions generate the neighbourhood of the local search: the choices next to one that was tried."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from random import Random
from typing import Any, NamedTuple

from pace.pao.search.tunables import Tunable, retuned, scaled
from pace.plan.settings import SETTINGS
from pace.runtime.profile.feedback import Observation
from pace.runtime.tune.choice import OFF, Choice, Trial

#: With less gain than this in the model, the original nest is worth a trial.
_MARGINAL_GAIN = 2
#: A candidate of the learned model goes first if the logarithm of its predicted change in time is less than this.
_PROMISING = 0.03
#: A move that fits the nest's signature has its rank lowered by this.
_HEAD_START = 0.75
_OPENMP_SCHEDULES = (
    ("static", "auto"),
    ("dynamic", "auto"),
    ("guided", "auto"),
    ("dynamic", 4),
    ("static", 1),
    ("dynamic", 32),
)


class Move(NamedTuple):
    """A move leads to a choice. Its name says what it changes, and is stored with the trial."""

    name: str
    #: Lower ranks are tried first.
    rank: float
    choice: Choice


def schedules(facts: Mapping[str, Any]) -> Iterator[Move]:
    """Yields moves that let the compiler search again, at the measured sizes. `facts` are the default build's."""
    yield Move("search at the real sizes", 0, Choice().setting(search="eager"))
    for number, bias in enumerate(facts["styles"]):
        yield Move(f"search {bias}", 0.5 + 0.7 * number, Choice().setting(search=bias))
    for isa in facts["isas"]:
        yield Move(f"isa {isa}", 2, Choice().setting(search="eager", isa=isa))
    if facts["status"] == "optimized" and facts["gain"] < _MARGINAL_GAIN:
        yield Move("the original", 1, OFF)


def neighbours(trial: Trial) -> Iterator[Move]:
    """Yields the learned model's candidates, and the moves that change a size, the threads or the native flags."""
    choice, facts, tunables = trial.followed, trial.facts, _tunables(trial)
    if facts["status"] != "optimized":
        return
    for number, (isa, directives, native, change) in enumerate(facts.get("guesses", ())):
        guess = choice._replace(directives=tuple(directives)).setting(isa=isa)
        rank = 0.1 + 0.1 * number if change < _PROMISING else 0.9 + 0.5 * number
        yield Move(f"the model's guess {number + 1}", rank, guess if native == "auto" else guess.setting(native=native))
    for name, rank, factors in _scalings(tunables):
        yield from (Move(name, rank, changed) for changed in _scaled(trial, tunables, factors))
    for count, (number, (schedule, chunk)) in product(_thread_counts(facts), enumerate(_OPENMP_SCHEDULES)):
        if count != 1 or not number:
            changed = choice.setting(threads=count, schedule=schedule, chunk=chunk)
            yield Move(f"threads={count} {schedule},{chunk}", 1 + 0.5 * number + (count != "auto"), changed)
    for number, native in enumerate(_natives(facts)):
        yield Move(f"native {native}", 3 + 0.5 * number, choice.setting(native=native))


def by_signature(move: Move, seen: Observation | None) -> Move:
    """Ranks a move earlier if it addresses what limits the nest: tiles for far memory, and unrolling for near."""
    if not seen or not seen.level:
        return move
    fitting = "unroll" if seen.level in ("L1", "L2") else "tile"
    return move._replace(rank=move.rank - _HEAD_START) if move.name.startswith(fitting) else move


def signature_threads(trial: Trial, seen: Observation | None) -> Iterator[Move]:
    """Yields, to be tried first, the move to the fewest threads that are enough according to the nest's signature."""
    if seen and seen.threads and trial.facts["status"] == "optimized":
        enough = [count for count in _thread_counts(trial.facts) if isinstance(count, int) and count >= seen.threads]
        for count in enough[-1:]:
            yield Move(f"threads={count} from the signature", -0.5, trial.followed.setting(threads=count))


def perturbation(trial: Trial, random: Random) -> Iterator[Move]:
    """Yields a random move that makes several changes at once, to leave a local minimum."""
    tunables = _tunables(trial)
    spreads = {"tile": 1.2, "unroll": 0.7, "register": 0}
    factors = {number: 2 ** random.gauss(0, spreads[tunable.kind]) for number, tunable in enumerate(tunables)}
    for choice in _scaled(trial, tunables, factors) if trial.facts["status"] == "optimized" else ():
        if counts := _thread_counts(trial.facts):
            schedule, chunk = random.choice(_OPENMP_SCHEDULES)
            choice = choice.setting(threads=random.choice(counts), schedule=schedule, chunk=chunk)
        yield Move("leap", 0, choice.setting(native=random.choice(["auto", "auto", *_natives(trial.facts)])))


def _tunables(trial: Trial) -> list[Tunable]:
    return [Tunable(*fields) for fields in trial.facts["knobs"]]


def _thread_counts(facts: Mapping[str, Any]) -> list[object]:
    cores = facts["machine"]["cores"] if facts["has_threads"] else 0
    return ["auto", *sorted({cores * 3 // 4, cores // 2, cores // 4, 1} - {0, cores}, reverse=True)] if cores else []


def _natives(facts: Mapping[str, Any]) -> Sequence[str]:
    return SETTINGS["native"][1:] if facts["compiler"] == "gcc" else ()


def _scalings(tunables: Sequence[Tunable]) -> Iterator[tuple[str, float, dict[int, float]]]:
    tiles, unrolls = ([n for n, tunable in enumerate(tunables) if tunable.kind == kind] for kind in ("tile", "unroll"))
    for factor, rank in ((2, 1), (1 / 2, 1), (4, 3), (1 / 4, 3), (1.4, 4), (1 / 1.4, 4)):
        for number in tiles + unrolls:
            yield (
                f"{tunables[number].kind} {tunables[number].loop} *{factor:.2g}",
                rank + 0.1 * number,
                {number: factor},
            )
        if len(tiles) > 1:
            yield f"tiles *{factor:.2g}", rank + 1, dict.fromkeys(tiles, factor)
    # These moves give a register tile of another shape, with as many registers.
    for (one, other), factor in product(combinations(unrolls, 2), (2, 1.5, 1 / 2, 1 / 1.5)):
        name = f"unroll {tunables[other].loop} *{factor:.2g} for {tunables[one].loop}"
        yield name, 0.8 + (factor != 2), {one: 1 / factor, other: factor}


def _scaled(trial: Trial, tunables: Sequence[Tunable], factors: Mapping[int, float]) -> Iterator[Choice]:
    """Yields the choice with its tunable parameters scaled, unless the register tile could not fit."""
    if (values := scaled(tunables, factors, trial.facts["machine"]["registers"])) is not None:
        choice = trial.followed
        yield choice._replace(directives=tuple(map(str, retuned(choice.parsed(), tunables, values))))
