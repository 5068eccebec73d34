"""Random optimization plans, which reach schedules that the search would never choose.

The optimizer's own checker picks the legal moves, since refusals are costly. Some plans end in a move that it
rejects, so that a checker which lets too much through shows as a mismatch.
"""

import random
import subprocess
from contextlib import suppress
from math import prod

from pace.cfront.skim import skim
from pace.cfront.unit import TranslationUnit
from pace.machine.store import load_machine
from pace.pao.model.isl import quota
from pace.pao.model.legality import find_violation
from pace.pao.model.polyhedral import Model
from pace.pao.model.schedule import chain, leaves, paths
from pace.pao.storage.layout import ExactOracle, lay_out
from pace.pao.transforms import apply
from pace.pao.transforms.select import Inapplicable, parameters_of
from pace.plan.model import Amount, Bound, Directive, Section, Subject, When
from pace.scop.detect import find_candidates
from pace.toolchain.target import Target
from tests.fuzz.loops.program import LoopProgram
from tests.fuzz.printer import kernel_name

#: The share of programs that are left to the search, and that of plans which end in an illegal move.
SEARCHED, SPOILED = 0.25, 0.4
#: The share of planned nests that get a second version, and the limits on extents that select it.
_VERSIONED, _LIMITS = 0.2, (2, 3, 5, 8, 16, 40)
#: These keep the generated C, and so the native compiler's time, small.
_MAX_COPIES, _MAX_LEAVES, _MAX_DEPTH = 8, 8, 7
_ISL_OPERATIONS = 3_000_000
_X86 = ("sse2", "avx2", "avx512")


def plan_for(programs, source, compiler, flags):
    """The text of a plan for these programs, whose file is `source`.

    A program's directives depend on nothing else in the file, so that a failure in a batch comes back alone.
    """
    command = [compiler, *flags.native, "-E", source]
    text = subprocess.run(command, capture_output=True, check=True).stdout.decode("latin-1")
    target = Target(openmp=flags.openmp, openmp_simd=flags.openmp, wraps="-fwrapv" in flags.native)
    unit, widest = TranslationUnit(text, skim(text), target), load_machine([compiler]).vector_isa
    # Every machine draws from four names, so that a seed gives the same directives on all of them.
    sets = ["generic", "auto", "auto", "auto"]
    if widest in _X86:
        sets = [min(name, widest, key=_X86.index) for name in (*_X86, widest)]
    sections = []
    for program in programs:
        draw, name, nests = random.Random(f"plan {program.seed}"), kernel_name(program), []
        isa = draw.choice(sets)
        if isinstance(program, LoopProgram):
            sections.append(
                Section("function", name, {"isa": draw.choice(sets[1:3] if widest != "avx2" else ["auto"])})
            )
            continue
        # What fails here fails in pace-cc too, which is where it is reported.
        with suppress(Exception):
            candidates = find_candidates(unit.function(name), unit.function, target, eager=True)
            for nest in _nests(candidates) if flags.eager and draw.random() >= SEARCHED else ():
                with quota("a random plan", _ISL_OPERATIONS):
                    nests.append(_section(nest, draw, target, flags, sets))
        sections.append(Section("function", name, {"isa": isa}, sections=tuple(nests)))
    return str(Section(sections=tuple(sections)))


def _section(nest, draw, target, flags, sets):
    default = _Planner(nest, draw, target, flags)
    directives, versions = default.directives(), ()
    names = [f"{one.name}.{counter.name}" for one in default.model.statements for counter in one.counters]
    if draw.random() < _VERSIONED:
        sides = (tuple(draw.choices(names, k=draw.choice((1, 1, 2)))) for _ in range(draw.choice((1, 1, 2))))
        when = When(tuple(Bound(loops, draw.random() < 0.7, draw.choice(_LIMITS)) for loops in sides))
        own = _Planner(nest, draw, target, flags).directives()
        versions = (Section("version", "other", {"isa": draw.choice(sets)}, own, conditions=(when,)),)
    return Section("nest", nest.name, {}, directives, versions)


def _nests(candidates):
    for candidate in candidates:
        yield from [candidate.nest] if candidate.nest else _nests(candidate.inner())


def _directive(verb, group, *loops, inside=""):
    """A loop is given alone, or with its amount."""
    pairs = (loop if isinstance(loop, tuple) else (loop, None) for loop in loops)
    named = tuple((loop.name, Amount(amount) if isinstance(amount, int) else amount) for loop, amount in pairs)
    return Directive(verb, (tuple(Subject(leaf.name) for leaf in group),), named, inside)


class _Planner:
    """A move takes a leaf and the loops around it, and gives directives; none if it does not fit there."""

    def __init__(self, nest, draw, target, flags):
        self.model, self.draw, self.threads = Model(nest, target), draw, flags.parallel
        self.tree, self.made = self.model.source, []

    def directives(self):
        draw = self.draw
        # A plan whose directives are all refused would start the search.
        self.attempt(lambda leaf, path: [_directive("shift", [leaf], (path[0], 0))])
        shapes = [self.distribute, self.fuse, self.interchange, self.tile] * 2
        shapes += [self.skew, self.shift, self.split, self.isolate]
        for _ in range(draw.choice((0, 1, 2, 2, 3, 4))):
            any(self.attempt(move) for move in draw.sample(shapes, 4))
        team = self.model.nest.team is not None
        if team or (self.threads and draw.random() < 0.5):
            any(self.attempt(self.parallel) for _ in range(8 if team else 2))
        for move, share in ((self.unroll, 0.6), (self.unroll, 0.3), (self.pack, 0.6), *[(self.vectorize, 0.7)] * 2):
            if draw.random() < share:
                any(self.attempt(move) for _ in range(3))
        # Rows mostly run along an innermost loop, and only vectors along a row get masked loads and stores.
        if draw.random() < 0.5:
            any(self.attempt(self.vectorize_innermost) for _ in range(2))
        if draw.random() < SPOILED:
            spoilers = (self.interchange, self.distribute, self.fuse, self.shift, self.unroll, *[self.vectorize] * 2)
            any(self.attempt(move, legal=False) for move in draw.sample(spoilers, 5))
        return tuple(self.made)

    def attempt(self, move, legal=True):
        placed = [(leaf, path) for leaf, path in paths(self.tree) if path]
        ((leaf, path),) = self.draw.choices(placed, [len(path) ** 2 for _, path in placed])
        if not (directives := move(leaf, path)):
            return False
        try:
            tree = apply(self.tree, directives)
            if not _is_small(tree) or bool(find_violation(self.model, tree)) == legal:
                return False
            if move == self.pack:
                lay_out(tree, ExactOracle(self.model))
        except Inapplicable:
            return False
        self.tree = tree
        self.made += directives
        return True

    def band(self, path):
        """Perfectly nested loops of the path."""
        return max((chain(self.draw.choice(path)) for _ in range(2)), key=len)

    def distribute(self, leaf, path):
        loop = self.draw.choice(path)
        if len(group := leaves([loop])) < 2:
            return []
        first = group[: self.draw.randrange(1, len(group))] if self.draw.random() < 0.8 else [leaf]
        return [_directive("distribute", first, loop)]

    def fuse(self, leaf, path):
        draw, depth = self.draw, self.draw.randrange(len(path))
        members = list(paths(path[depth - 1].body if depth else self.tree))
        if len(members) < 2:
            return []
        start = draw.randrange(len(members) - 1)
        members = members[start : draw.choice((start + 2, None))] if draw.random() < 0.4 else members
        count, subjects = draw.randint(1, max(1, *(len(own) for _, own in members))), []
        for member, own in members:
            places = [Amount(0, ((loop.name, 1),)) for loop in own[:count]]
            terms = draw.choice(((), (), *(((one.name, 1),) for one in parameters_of(member))))
            places += [Amount(draw.choice((-1, 0, 0, 1000)), terms)] * (count - len(places))
            subjects.append(Subject(member.name, tuple(places if draw.random() < 0.8 else places[::-1])))
        return [Directive("fuse", (tuple(subjects),), inside=path[depth - 1].name if depth else "")]

    def interchange(self, leaf, path):
        band = list(self.band(path))
        order = self.draw.sample(band, len(band))
        return [_directive("interchange", [leaf], *(band[::-1] if order == band else order))] * (len(band) > 1)

    def tile(self, leaf, path):
        band = self.band(path)
        tiled = self.draw.sample(band, self.draw.randint(1, min(len(band), 3)))
        return [_directive("tile", [leaf], *((loop, self.draw.choice((2, 3, 4, 8, 16, 20, 32, 64))) for loop in tiled))]

    def isolate(self, leaf, path):
        if len(path) < 2:
            return []
        loop, size = self.draw.choice(path[:-1]), self.draw.choice((2, 4, 8, 16))
        steps = [_directive("tile", [leaf], (loop, size)), _directive("isolate", leaves([loop]), loop)]
        parts = leaves(_tried(self.tree, steps))
        heads, cores = ([part for part in parts if part.name.endswith(suffix)] for suffix in (".head", ".core"))
        if not cores or self.draw.random() < 0.2:
            return steps
        groups = tuple(tuple(Subject(part.name) for part in group) for group in (heads, cores) if group)
        mark = _directive("unroll", cores, (loop, 2)) if size < 8 else _directive("vectorize", cores, loop)
        return [*steps, Directive("distribute", groups, ((loop.name, None),)), mark]

    def amount(self, outer, constants, factors):
        terms = ((self.draw.choice(outer).name, self.draw.choice(factors)),) if outer and factors else ()
        return Amount(self.draw.choice(constants), terms)

    def skew(self, leaf, path):
        if len(path) < 2:
            return []
        depth = self.draw.randrange(1, len(path))
        group = leaves([path[depth]]) if self.draw.random() < 0.8 else [leaf]
        steps = [_directive("skew", group, (path[depth], self.amount(path[:depth], (0, 0, 1), (1, 1, 2, -1))))]
        return steps + [_directive("interchange", [leaf], path[depth], path[depth - 1])] * (self.draw.random() < 0.4)

    def shift(self, leaf, path):
        return [_directive("shift", [leaf], (self.draw.choice(path), self.draw.choice((-2, -1, 1, 1, 3))))]

    def split(self, leaf, path):
        depth = self.draw.randrange(len(path))
        return [
            _directive(
                self.draw.choice(("split", "cut")), [leaf], (path[depth], self.amount(path[:depth], (0, 0, 1, 5), (1,)))
            )
        ]

    def parallel(self, leaf, path):
        # Threads that start in an inner loop start very often.
        return [_directive("parallel", [leaf], self.draw.choice(path[:2]))]

    def unroll(self, leaf, path):
        return [_directive("unroll", [leaf], (self.draw.choice(path), self.draw.choice((2, 2, 3, 4))))]

    def pack(self, leaf, path):
        if len(path) < 3:
            return []
        scope = self.draw.randrange(len(path) - 2)
        return [_directive("pack", [leaf], self.draw.choice(path[scope + 1 :]), inside=path[scope].name)]

    def vectorize(self, leaf, path):
        if any(loop.vector for loop in path):
            return []
        return [_directive("vectorize", [leaf], self.draw.choice((*path, path[-1])))]

    def vectorize_innermost(self, leaf, path):
        return [] if any(loop.vector for loop in path) else [_directive("vectorize", [leaf], path[-1])]


def _tried(tree, directives):
    try:
        return apply(tree, directives)
    except Inapplicable:
        return ()


def _is_small(tree):
    found = [path for _, path in paths(tree)]
    copies = max(prod(loop.unroll for loop in path) for path in found)
    return len(found) <= _MAX_LEAVES and copies <= _MAX_COPIES and max(map(len, found)) <= _MAX_DEPTH
