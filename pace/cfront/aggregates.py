"""This module takes arrays and structs apart into their scalars."""

from collections.abc import Iterator
from itertools import islice

from pace.cfront.arithmetic import scalar, unsupported
from pace.cfront.context import Context
from pace.cfront.layout import Layouts
from pace.cfront.parser import Unsupported
from pace.ir.expr import AddressOf, Cast, Const, Expr, Load, Member, Offset, origin, walk
from pace.ir.reasons import Construct
from pace.ir.source import Invoke, Store
from pace.ir.types import INT, ArrayOf, Pointer, Record, Type

#: One assignment or initializer is expanded into at most this many scalars.
MAX_SCALARS = 128


def member(layouts: Layouts, whole: Expr, name: str) -> Load:
    """Returns the lvalue `whole.name`."""
    if not isinstance(whole, Load) or not isinstance(whole.type, Record):
        raise unsupported(whole.type)
    field = layouts.of(whole.type).fields.get(name)
    if field is None:
        raise Unsupported(Construct.UNKNOWN_MEMBER(name))
    kind = layouts.complete(field.type)
    return Load(Member(whole.address, name, field.offset, Pointer(kind)), kind)


def element(whole: Load, index: int) -> Load:
    """Returns the lvalue `whole[index]`."""
    if not isinstance(whole.type, ArrayOf):
        raise unsupported(whole.type)
    first = Cast(whole.address, Pointer(whole.type.element))
    return Load(Offset(first, Const(index, INT), first.type), whole.type.element)


def parts(layouts: Layouts, whole: Load) -> list[Load]:
    """Returns the elements of a small array or the members of a struct, in the order in which braces list them."""
    kind = whole.type
    if isinstance(kind, ArrayOf) and isinstance(kind.extent, int) and 0 < kind.extent <= MAX_SCALARS:
        return [element(whole, index) for index in range(kind.extent)]
    if isinstance(kind, Record) and (layout := layouts.of(kind)).size and layout.flat:
        return [member(layouts, whole, name) for name in layout.fields]
    raise Unsupported(Construct.UNUSUAL_AGGREGATE())


def scalars(layouts: Layouts, whole: Load) -> list[Load]:
    """Returns the scalars of an aggregate at any depth, in order."""

    def leaves(part: Load) -> Iterator[Load]:
        if isinstance(part.type, ArrayOf | Record):
            for inner in parts(layouts, part):
                yield from leaves(inner)
        else:
            scalar(part)
            yield part

    found = list(islice(leaves(whole), MAX_SCALARS + 1))
    if len(found) > MAX_SCALARS:
        raise Unsupported(Construct.LARGE_AGGREGATE())
    return found


def fresh_object(context: Context, kind: ArrayOf | Record, name: str) -> Load:
    """Declares a local in memory that has no name in the source."""
    address = AddressOf(context.temporary(kind, name).symbol, Pointer(kind))
    context.local_addresses.add(address)
    return Load(address, kind)


def is_moved_whole(context: Context, kind: Type) -> bool:
    """Returns whether this is a large struct, which for an interpreter is passed by address and copied by a call."""
    return context.environment.details is not None and isinstance(kind, Record) and (kind.size or 0) > MAX_SCALARS


def copy(context: Context, target: Load, source: Expr) -> None:
    """Assigns a struct, member by member."""
    if not isinstance(source, Load) or source.type != target.type:
        raise unsupported(target.type)
    if is_moved_whole(context, target.type):
        size = Const(getattr(target.type, "size", 0), INT)
        context.block.append(Invoke(None, "__builtin_memcpy", (target.address, source.address, size), context.location))
        return
    sides = []
    for side in (target, source):
        # In `s = *s.next` the first store could change an address.
        reads_memory = any(isinstance(node, Load) for node in walk(side.address))
        address = context.hold(side.address) if reads_memory else side.address
        sides.append(scalars(context.environment.layouts, Load(address, side.type)))
    used = sum(size for size, _ in filter(None, (context.environment.layouts.measure(one.type) for one in sides[0])))
    # The padding of a local holds nothing that the program could rely on.
    is_local = any(origin(one.address) in context.local_addresses for one in (target, source))
    if isinstance(target.type, Record) and used != target.type.size and not is_local:
        raise Unsupported(Construct.PADDED_COPY())
    context.block += [Store(to, value, context.location) for to, value in zip(*sides, strict=True)]
