"""This module chooses problem sizes for a kernel that straddle the machine's caches."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod, sqrt
from operator import add, floordiv, mul, sub
from random import Random

import numpy as np

from pace.ir.expr import Binary, Cast, Const, Expr, Index, Var
from pace.ir.nest import Nest
from pace.ir.types import INDEX, Symbol
from pace.learn.corpus.kernel import Array, Kernel, Problem
from pace.learn.corpus.workspace import parameters
from pace.learn.train.errors import UnsuitableKernel
from pace.learn.train.measurements import LEVELS
from pace.machine.model import Machine
from pace.pao.search.tiles import last_cache_share

_OPERATORS = {"+": add, "-": sub, "*": mul, "/": floordiv}


def footprints(machine: Machine, random: Random) -> dict[str, float]:
    """Returns the bytes of data to aim at for each of `LEVELS`."""
    first, second, last = machine.caches[0].capacity_bytes, machine.caches[1].capacity_bytes, last_cache_share(machine)
    aims = (first / 64, first / 12, first / 2, second / 3, sqrt(2 * second * last), 5 * last)
    return {level: aim * random.uniform(0.7, 1.4) for level, aim in zip(LEVELS, aims, strict=True)}


def data_bytes(problem: Problem) -> float:
    arrays = (one for one in problem.arguments if isinstance(one, Array))
    return sum(prod(one.shape) * np.dtype(one.element).itemsize * one.share for one in arrays)


def work(problem: Problem) -> float:
    """Returns a rough measure of a problem's time: its operations, or the words that it moves."""
    return max(problem.operations, data_bytes(problem) / 8)


def problem_within(kernel: Kernel, most_bytes: float, most_work: float) -> Problem:
    """Returns the largest problem within the limits, on a path through the kernel's three sizes and a bit beyond."""

    def at(position: float) -> Problem:
        lower, upper = kernel.sizes[:2] if position < 1 else kernel.sizes[1:]
        share = position - (position >= 1)
        return kernel.problem(*(round(a * (b / a) ** share) for a, b in zip(lower, upper, strict=True)))

    low, high = 0.0, 2.3
    for _ in range(14):
        problem = at(middle := (low + high) / 2)
        low, high = (
            (middle, high) if data_bytes(problem) <= most_bytes and work(problem) <= most_work else (low, middle)
        )
    return at(low)


def arguments_of(kernel: Kernel, problem: Problem) -> dict[str, int]:
    """Returns the problem's integer arguments by the names of their parameters."""
    named = zip(parameters(kernel), problem.arguments, strict=True)
    return {declared.split()[-1]: value for declared, value in named if isinstance(value, int)}


def parameters_at(nest: Nest, arguments: Mapping[str, int]) -> dict[Symbol, int]:
    """Evaluates the nest's parameters, or raises `UnsuitableKernel` unless the integer arguments determine them."""
    known: dict[Symbol, int] = {}

    def value(expr: Expr) -> int:
        match expr:
            case Var(symbol) if symbol in known or symbol.name in arguments:
                return known[symbol] if symbol in known else arguments[symbol.name]
            case Const(int(number)):
                return number
            case Cast(operand):
                return value(operand)
            case Index(polynomial) if polynomial.symbols() <= known.keys():
                return polynomial.evaluate(known)
            case Binary(op, left, right) if op in _OPERATORS:
                return int(_OPERATORS[op](value(left), value(right)))
        raise UnsuitableKernel("its sizes are not plain arguments")

    for given in nest.inputs:
        if given.symbol.type == INDEX:
            known[given.symbol] = value(given.value)
    return known
