"""This module asks the optimizer which schedules it considers for a kernel, and what it predicts for each of them."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pace.driver.training import TrainingCompiler
from pace.ir.poly import holds
from pace.ir.source import Declined
from pace.learn.corpus.kernel import Kernel, Shape
from pace.learn.train import sizing
from pace.learn.train.errors import UnsuitableKernel
from pace.pao.cost.extents import Extents
from pace.pao.cost.run_time import Predictor, Terms
from pace.pao.cost.samples import beyond_first_cache
from pace.pao.model.polyhedral import Model
from pace.pao.options import NestOptions
from pace.pao.search.choose import choose
from pace.pao.versions import Comparison, Scheduled, is_verified, scheduled
from pace.plan.model import ORIGINAL, Section
from pace.plan.settings import NestSettings
from pace.tao.isa import default_name, vector_unit
from pace.toolchain.command import Command


class Candidate(NamedTuple):
    """A candidate is the original nest, or a schedule that the search found for some shape."""

    name: str
    #: This plan makes the schedule run at every shape. The original nest has none.
    plan: str
    #: The terms of its predicted time at each shape, or None where the fast path cannot run.
    terms: list[Terms | None]


def candidates_of(kernel: Kernel, source: str, compiler: Sequence[str], shapes: Sequence[Shape]) -> list[Candidate]:
    """Returns nothing unless the kernel is one nest whose sizes are plain arguments."""
    file = TrainingCompiler().read(
        Command([shutil.which(compiler[0]) or compiler[0]], [*compiler[1:], "-fPIC", "-c", source]), None
    )
    nests = file.outermost_nests("kernel")
    if len(nests) != 1 or not (nest := nests[0]) or nest.team:
        return []
    with suppress(Declined, UnsuitableKernel):
        model = Model(nest, file.target)
        arguments = (sizing.arguments_of(kernel, kernel.problem(*shape)) for shape in shapes)
        models = [model.at(sizing.parameters_at(nest, one)) for one in arguments]
        unit = vector_unit(default_name(file.target, file.machine), file.target, file.machine)
        default = scheduled(model, "default", choose(model, NestOptions(NestSettings(), unit, ""), None).variant)
        comparison, found = Comparison(Extents(model), default), {default.variant: default}
        for name, _, variant in comparison.proposals():
            if variant not in found and is_verified(model, variant):
                found[variant] = scheduled(model, name, variant)

        def terms(predictor: Predictor) -> list[Terms | None]:
            return [
                predictor.terms(one, beyond_first_cache(one, unit.machine))
                if holds(model.context, one.nest.size_estimates)
                else None
                for one in models
            ]

        changed = (one for one in found.values() if one.variant.directives)
        return [
            Candidate(ORIGINAL, "", terms(comparison.original)),
            *(Candidate(one.name, _plan(one), terms(one.predictor)) for one in changed),
        ]
    return []


def _plan(one: Scheduled) -> str:
    unit, directives = one.variant
    nest = Section("nest", one.model.nest.name, {"isa": unit.name}, directives, (Section("version", ORIGINAL),))
    return str(Section(sections=(nest,)))
