"""This module turns remarks and directives into plain sentences."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pace.compiler.job import Provenance
from pace.plan.model import ORIGINAL, Directive
from pace.plan.settings import NestSettings
from pace.report.nests.index import NestIndex, NestSite
from pace.support.english import counted, duration, listed
from pace.support.records import replace

GUARD = "Each optimized nest starts with a test of its sizes and of overlap. If that fails, your own loops run."
_VECTORS = {"avx512": "AVX-512", "avx2": "AVX2", "sse2": "SSE2", "neon": "NEON"}
_DECISIONS = {
    "schedule": "the schedule",
    "sizes": "the sizes of tiles",
    "flags": "gcc's options",
    "threshold": "the sizes from which the fast path runs",
    "threads": "the number of threads",
}
#: One of these reads the same whether it is given once for several statements or once for each.
_SEPARABLE = ("interchange", "unroll", "vectorize")


def summary(sites: Sequence[NestSite]) -> str:
    optimized = sum(site.remark.status == "optimized" for site in sites)
    single = sum(site.is_single_loop for site in sites)
    text = f"{counted(optimized, 'nest')} optimized, {len(sites) - optimized - single} kept"
    return text + f", {counted(single, 'single loop')}" * bool(single) if sites else "no loops"


def single_loops(sites: Sequence[NestSite]) -> list[str]:
    """Returns one sentence for each file and reason. Single loops are so many that they would bury the nests."""
    lines: dict[tuple[str, str, str], list[str]] = {}
    for remark in (site.remark for site in sites if site.is_single_loop):
        lines.setdefault((remark.file, remark.reason, remark.advice), []).append(str(remark.line))
    return [
        f"{file}, line{'s' * (len(found) > 1)} {listed(found)}: kept because {reason}."
        + f" Advice: {advice}." * bool(advice)
        for (file, reason, advice), found in lines.items()
    ]


def _in_lanes(transforms: Sequence[str]) -> list[str]:
    """Returns a sentence for each of the phrases with which the SPMD vectorizer describes a loop."""
    openings = {
        "vectorize in": "Runs its iterations in",
        "gather": "Gathers",
        "scatter": "Scatters",
        "update": "Updates",
        "share": "Shares its iterations",
    }
    return [
        next(f"{new}{phrase.removeprefix(old)}." for old, new in openings.items() if phrase.startswith(old))
        for phrase in transforms
    ]


def explanation(index: NestIndex, site: NestSite) -> list[tuple[str, str]]:
    """Returns the sentences about a nest, each after its kind: "step", "reason", "advice" or "model"."""
    remark = site.remark
    is_planned = bool(remark.transforms and index.requested(remark).directives)
    provenance = (
        [("model", sentence) for sentence in provenance_of(remark.provenance, is_planned)] if remark.provenance else []
    )
    if remark.status == "optimized" and remark.is_loop:
        return [("step", sentence) for sentence in _in_lanes(remark.transforms)]
    if remark.status == "optimized":
        applied = index.applied(remark)
        return [*(("step", sentence) for sentence in (*steps(applied), *versions(applied))), *provenance]
    if remark.failed:
        return [("reason", f"Kept because of a fault in PACE: {remark.reason}."), ("advice", "Please report this.")]
    advice = [("advice", f"Advice: {remark.advice}.")] if remark.advice else []
    return [("reason", f"Kept because {remark.reason}."), *advice, *provenance]


def provenance_of(provenance: Provenance, is_planned: bool) -> list[str]:
    """Returns sentences on whether the plan or a model made the choices, and on the predicted time."""
    changed, kept = (
        [_DECISIONS[name] for name, differs in provenance.learned if differs == way] for way in (True, False)
    )
    sentences = ["The plan chose the schedule."] * is_planned
    sentences += [f"The learned model chose {listed(changed)}."] if changed else []
    sentences += [f"The learned model agreed with the analytical one on {listed(kept)}."] if kept else []
    if not sentences:
        sentences.append(
            f"The analytical model decided{f': {provenance.fallback_reason}' * bool(provenance.fallback_reason)}."
        )
    if provenance.seconds:
        likeliest, low, high = (duration(float(f"{seconds:.2g}")) for seconds in provenance.seconds)
        sizes = f" at {', '.join(f'{name}={value}' for name, value in provenance.sizes)}" * bool(provenance.sizes)
        sentences.append(f"Predicted time{sizes}: {likeliest}, and nine times in ten from {low} to {high}.")
    return sentences


def steps(settings: NestSettings) -> list[str]:
    """Returns a sentence for each directive. Directives that differ only in their statements may share one."""
    merged: dict[object, Directive] = {}
    for place, directive in enumerate(settings.directives):
        alike = (directive.verb, directive.loops, _vector_loops(directive, settings))
        key = alike if directive.verb in _SEPARABLE else place
        earlier = merged[key].groups if key in merged else ()
        merged[key] = replace(directive, groups=earlier + directive.groups)
    sentences = [PHRASES[one.verb](one, settings) if one.verb in PHRASES else f"{one}." for one in merged.values()]
    sentences = [f"{one[:-1]} again." if one in sentences[:at] else one for at, one in enumerate(sentences)]
    return sentences or ["The loops keep their order, with repeated loads and invariant work taken out."]


_SIZES = {"medium": "medium sizes", "small": "small sizes"}


def versions(settings: NestSettings) -> list[str]:
    """Returns a sentence on the versions for other shapes, if there are any. The plan has their details."""
    shapes = [
        f"a short loop {name[5:]}" if name.startswith("thin_") else _SIZES.get(name, f"'{name}'")
        for name in (section.name for section in settings.versions if section.name != ORIGINAL)
    ]
    return [f"Adds {'a version' if len(shapes) == 1 else 'versions'} for {listed(shapes)}."] if shapes else []


def _vector_loops(directive: Directive, settings: NestSettings) -> frozenset[str]:
    """Returns those of the directive's loops that are vectorized for its statements or for pieces of them."""

    def related(other: Directive) -> bool:
        pairs = ((f"{a}.", f"{b}.") for a in directive.statements for b in other.statements)
        return any(a.startswith(b) or b.startswith(a) for a, b in pairs)

    marked = (other for other in settings.directives if other.verb == "vectorize" and related(other))
    return frozenset(name for other in marked for name, _ in other.loops).intersection(dict(directive.loops))


def _statements(directive: Directive) -> str:
    return listed(dict.fromkeys(directive.statements))


def _loop(name: str) -> str:
    counter, _, size = name.rpartition("/")
    return f"the tiles of {counter}" if size != name else f"loop {name}"


def _loops(directive: Directive) -> str:
    return listed(_loop(name) for name, _ in directive.loops)


def _distribute(directive: Directive, _: NestSettings) -> str:
    groups = [" with ".join(subject.name for subject in group) for group in directive.groups]
    return f"Makes separate copies of {_loops(directive)} for {listed(groups + ['the rest'] * (len(groups) == 1))}."


def _fuse(directive: Directive, _: NestSettings) -> str:
    depth = counted(len(directive.groups[0][0].place), "shared loop")
    return (
        f"Brings {_statements(directive)} together in {depth}{f' inside {directive.inside}' * bool(directive.inside)}."
    )


def _interchange(directive: Directive, _: NestSettings) -> str:
    return f"Reorders loops around {_statements(directive)}: {' outside '.join(name for name, _ in directive.loops)}."


def _skew(directive: Directive, _: NestSettings) -> str:
    skews = listed(f"{_loop(name)} by {amount}" for name, amount in directive.loops)
    return f"Skews {skews} for {_statements(directive)}."


def _shift(directive: Directive, _: NestSettings) -> str:
    delays = [(name, amount.constant) for name, amount in directive.loops if amount]
    moves = (f"{counted(abs(by), 'iteration')} {'earlier' if by < 0 else 'later'} in {_loop(n)}" for n, by in delays)
    return f"Runs {_statements(directive)} {listed(moves)}."


def _split(directive: Directive, _: NestSettings) -> str:
    point = directive.loops[0][1]
    return f"Cuts {_loops(directive)} around {_statements(directive)} in three: below, at and above {point}."


def _cut(directive: Directive, _: NestSettings) -> str:
    [(name, amount)] = directive.loops
    return f"Parts {_statements(directive)} where {name} reaches {amount}: below it (.lo) and from there on (.hi)."


def _tile(directive: Directive, _: NestSettings) -> str:
    names, sizes = (" x ".join(map(str, column)) for column in zip(*directive.loops, strict=True))
    return f"Works through {names} in tiles of {sizes} around {_statements(directive)}."


def _isolate(directive: Directive, _: NestSettings) -> str:
    loops = listed(name for name, _ in directive.loops)
    return f"Parts the full tiles of {loops} (.core) from their edges (.head, .tail) for {_statements(directive)}."


def _pack(directive: Directive, _: NestSettings) -> str:
    counter = directive.inside.rpartition("/")[0]
    when = f"each tile of {counter}" if counter else f"each iteration of {directive.inside}"
    operands = f"the operands of {_statements(directive)} that vary along {directive.loops[0][0]}"
    return f"Copies {operands} into contiguous memory, once for {when}."


def _unroll(directive: Directive, settings: NestSettings) -> str:
    vectors = _vector_loops(directive, settings)
    factors = (
        f"{counted(amount.constant, 'vector' if name in vectors else 'iteration')} of {name}"
        for name, amount in directive.loops
        if amount
    )
    return f"Computes {_statements(directive)} for {listed(factors)} at a time."


def _vectorize(directive: Directive, settings: NestSettings) -> str:
    return (
        f"Runs {_loops(directive)} around {_statements(directive)} in {_VECTORS.get(settings.isa, 'generic')} vectors."
    )


def _parallel(directive: Directive, _: NestSettings) -> str:
    return f"Shares {_loops(directive)} around {_statements(directive)} among threads."


PHRASES: dict[str, Callable[[Directive, NestSettings], str]] = {
    phrase.__name__.removeprefix("_"): phrase
    for phrase in (
        _distribute,
        _fuse,
        _interchange,
        _skew,
        _shift,
        _split,
        _cut,
        _tile,
        _isolate,
        _pack,
        _unroll,
        _vectorize,
        _parallel,
    )
}
