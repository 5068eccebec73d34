"""This module declines the loops in which vectors could fault, or give another result than the native compiler's code.

The work before an exit is *speculative*: an earlier lane may leave the loop, and the source then never does it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from pace.ir import libm
from pace.ir.expr import AddressOf, is_nonzero_literal
from pace.ir.reasons import Why
from pace.ir.source import Declined
from pace.ir.types import Float, Int
from pace.spmd.forms import step_of
from pace.spmd.graph import Node, Variance, inner_loops, needed_by
from pace.spmd.iteration import Iteration
from pace.spmd.memory import size_of
from pace.spmd.phases import ACCESSES, Phases, is_scatter_check, live_nodes, sets_errno

#: The vector phase computes these functions itself. It calls any other for one lane after another.
INLINE = libm.EXACT - {"fmod", "fma"}
#: The native compiler may know the contents of an object up to this size.
_SMALL_OBJECT_BYTES = 512
_LONGEST_SPECULATIVE_STRIDE = 256
#: No compiler unrolls a longer loop completely.
_MOST_UNROLLED = 64


def speculative(phases: Phases) -> Sequence[Node]:
    last = max((at for at, node in enumerate(phases.vector) if node.op == "exit"), default=0)
    return phases.vector[:last]


def require_safe_speculation(iteration: Iteration, phases: Phases) -> None:
    """Only loads that walk up an array in every iteration may be speculative. A group then ends with their page."""
    for node in speculative(phases):
        if node.op == "load":
            address, stride = node.detail.address, step_of(node.detail.address)
            is_short = stride.is_constant and 0 <= stride.constant <= _LONGEST_SPECULATIVE_STRIDE
            if not (is_short and iteration.memory.is_cell(address) and node.mask is iteration.graph.root):
                raise Declined(
                    Why.UNSAFE_SPECULATION("a load that is conditional, indirect or backward"), node.location
                )
        elif node.op == "loop":
            raise Declined(Why.UNSAFE_SPECULATION("an inner loop"), node.location)
        elif node.op == "call" and libm.family(node.detail) not in INLINE:
            raise Declined(Why.UNSAFE_SPECULATION(f"a call of {node.detail}"), node.location)
        elif node.op in ("/", "%") and isinstance(node.type, Int) and node.mask:
            raise Declined(Why.UNSAFE_SPECULATION("an integer division"), node.location)


def require_same_calls(iteration: Iteration, live: Sequence[Node]) -> None:
    """Declines the calls of libm whose result could differ. See `pace.scop.refine.folding` and `zeros`."""
    target, calls = iteration.memory.operations.target, [node for node in live if node.op == "call"]
    is_data = _data_test(iteration)
    for call in calls:
        family, free = libm.family(call.detail), [one for one in call.operands if one.op != "const"]
        if family not in libm.EXACT and not target.reassociates:
            are_data = list(map(is_data, free))
            if not any(are_data) or (family == "pow" and not all(are_data)):
                raise Declined(Why.FOLDED_CALL(call.detail), call.location)
        if family in ("fmin", "fmax") and target.signed_zeros and target.compiler == "gcc":
            has_literal = any(one.op == "const" for one in call.operands)
            if not has_literal and not all(map(_is_never_negative_zero, call.operands)):
                raise Declined(Why.SIGNED_ZEROS(call.detail), call.location)


def require_fresh_data(iteration: Iteration, phases: Phases) -> None:
    """Until its checks have passed, a group may hold data that a scatter of an earlier lane should have replaced.

    Such data must not decide a gather, a division or an inner loop. Like the native compiler, this takes C's word that
    an integer and a real are never the same object.
    """
    checks = [node for node in phases.vector if is_scatter_check(node)]
    is_strict = iteration.memory.operations.target.strict_aliasing

    def may_be_stale(load: Node) -> bool:
        kinds = ((load.detail.type, check.detail.access.type) for check in checks)
        return any(not is_strict or 8 in (a.bits, b.bits) or type(a) is type(b) for a, b in kinds)

    for node in phases.vector[: phases.vector.index(checks[-1])] if checks else ():
        is_gather = node.op == "load" and not iteration.memory.is_cell(node.detail.address)
        if is_gather or node.op == "while" or (node.op in ("/", "%") and isinstance(node.type, Int) and node.mask):
            sources = live_nodes(phases.vector, node.inputs)
            if any(one.op == "load" and may_be_stale(one) for one in sources):
                raise Declined(Why.ORDERED_ADDRESS(), node.location)


def depends_on_order_of_errno(iteration: Iteration, phases: Phases) -> bool:
    """Returns whether the loop's calls can leave different values in `errno`, as their order changes."""
    has_errno, nodes = iteration.memory.operations.target.math_errno, (*phases.hoisted, *phases.nodes)
    setters = [node for node in nodes if has_errno and sets_errno(node)]
    errors = frozenset[str]().union(*(libm.errors(call.detail) for call in setters))
    # In the vector phase, a square root that would set errno is left to the original loop.
    setters = [call for call in setters if libm.family(call.detail) != "sqrt" or call not in phases.vector]
    return len(errors) > 1 and (len(setters) > 1 or any(map(inner_loops, setters)))


def require_errno_in_order(iteration: Iteration, phases: Phases) -> None:
    """A group that sets `errno` can be given up only if its vector phase makes all the calls that may set it."""
    late = [node for node in (*phases.hoisted, *(n for part in phases.parts for n in part.nodes)) if sets_errno(node)]
    has_exits = iteration.graph.has_exits
    if (late or has_exits) and depends_on_order_of_errno(iteration, phases):
        raise Declined(Why.ERRNO_ORDER(), late[0].location if late else None)


def longest_foldable(iteration: Iteration, live: Sequence[Node]) -> int:
    """Returns up to which constant count the native compiler might work out the loop's results, or 0.

    Such a loop must stay visible to it, since it may go on to fold calls of libm on those results.
    """
    is_data = _data_test(iteration)
    return 0 if any(node.op == "load" and is_data(node) for node in live) else _MOST_UNROLLED


def _data_test(iteration: Iteration) -> Callable[[Node], bool]:
    """Returns a test of whether the native compiler can know a value on no path."""
    ends = {one.node: one.end for one in iteration.carried}

    @cache
    def is_data(node: Node) -> bool:
        if node.op == "load":
            base = iteration.memory.base_of(node.detail.address)
            named = base.detail.symbol if base and isinstance(base.detail, AddressOf) else None
            is_small = named and (size_of(named.type) or _SMALL_OBJECT_BYTES + 1) <= _SMALL_OBJECT_BYTES
            return node.variance is not Variance.INVARIANT and not is_small
        if node.op == "select":
            return all(map(is_data, node.operands[1:]))
        if node.op in ("phi", "result"):
            return node.op == "phi" and is_data(node.operands[0])
        return node not in ends and node.type.name != "_Bool" and any(map(is_data, node.operands))

    return is_data


def _is_never_negative_zero(node: Node) -> bool:
    match node.op:
        case "const":
            return is_nonzero_literal(node.detail)
        case "call":
            family = libm.family(node.detail)
            keeps_sign = family in ("sqrt", "fmin", "fmax") and all(map(_is_never_negative_zero, node.operands))
            return keeps_sign or family in ("fabs", "exp", "exp2", "hypot", "cosh")
        case "*":
            return node.operands[0] is node.operands[1]
        case "cast":
            return isinstance(node.operands[0].type, Int)
        case "select":
            return all(map(_is_never_negative_zero, node.operands[1:]))
    return False


def foldable_products(iteration: Iteration, live: Sequence[Node]) -> Iterator[list[Node]]:
    """Yields the inputs of each multiply-add that clang would round only once, if it knew them all."""
    target = iteration.memory.operations.target
    if target.clang_contraction != "on" or target.contracts or target.reassociates:
        return
    for node in (one for one in live if one.op in ("+", "-") and isinstance(one.type, Float)):
        terms = (one.operands[0] if one.op == "negate" else one for one in node.operands)
        sources = needed_by(node.operands, lambda one: one.op in ACCESSES or one.op == "lanes")
        is_moving = any(one.op in ("induction", "carried", "phi") for one in sources)
        is_loaded = any(one.op == "load" and one.variance is not Variance.INVARIANT for one in sources)
        if any(one.op == "*" for one in terms) and not is_moving and not is_loaded:
            if not (inputs := [one for one in live if one in sources and one.op in ("input", "load")]):
                raise Declined(Why.FOLDED_MULTIPLY_ADD(), node.location)
            yield inputs


def require_reachable_objects(iteration: Iteration, live: Sequence[Node]) -> None:
    """Declines a loop that needs the address of one of its locals, or uses that of a copied table as a value."""
    if local := next((node for node in live if node.op == "local"), None):
        raise Declined(Why.INDEXED_LOCAL(local.detail.name), local.location)
    values = [one.end for one in iteration.carried]
    values += [node.operands[2] for node in live if node.op == "store"]
    values += [node for node in live if node.type.name == "_Bool" and node.op != "check"]
    for node in needed_by(values, lambda one: one.op in ACCESSES):
        way = iteration.objects.get(node.detail.symbol) if isinstance(node.detail, AddressOf) else None
        if way and way.is_copy:
            raise Declined(Why.STATIC_ADDRESS(node.detail.symbol.name), node.location)
