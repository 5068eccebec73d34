"""This module lowers initializers. It reads them from their tokens, so that a large table is never parsed."""

from collections import deque
from itertools import islice

from pace.cfront.aggregates import copy, element, member, parts, scalars
from pace.cfront.arithmetic import constant, convert
from pace.cfront.expressions import Expressions
from pace.cfront.parser import Node, Unsupported
from pace.cfront.tokens import Tokens
from pace.ir.expr import Binary, Cast, Const, Expr, Load, Select, Unary, Var, walk
from pace.ir.reasons import Construct
from pace.ir.source import Invoke
from pace.ir.types import INDEX, INT, ArrayOf, Float, Int, Pointer, Record, Type

#: A constant expression of at most this many nodes replaces a use of a `const` object.
_CONSTANT_NODES = 32
#: For an interpreter, an initializer of any form is lowered if it has at most this many tokens.
_MOST_TOKENS = 2000


def initializer(node: Node) -> range | None:
    """Returns the tokens of a declaration's initializer, if it has one."""
    return range(node.init.coord.line, node.init.coord.column) if node.init else None


def _items(tokens: Tokens, where: range) -> list[range]:
    return [item for item in tokens.split(",", where.start + 1, where.stop - 1) if item]


def sized(kind: Type, tokens: Tokens, node: Node) -> Type:
    """Returns the type, completed with the extent that plain braces give to `[]`."""
    where = initializer(node)
    if not where or not isinstance(kind, ArrayOf) or kind.extent is not None or tokens.words[where.start] != "{":
        return kind
    if getattr(node.type, "dim", None) is not None:
        return kind
    items = _items(tokens, where)
    firsts = {tokens.words[item.start] for item in items}
    strings = isinstance(kind.element, Int) and len(items) == 1 and any(tokens.words[at][-1] == '"' for at in where)
    designated = any(word in ("[", ".") or word[0] == "#" for word in firsts)
    one_each = firsts == {"{"} or (isinstance(kind.element, Int | Float | Pointer) and not designated and not strings)
    return ArrayOf(kind.element, len(items)) if one_each else kind


def fixed_value(expressions: Expressions, node: Node, kind: Type) -> Expr | None:
    """Returns what a `const` number of static storage always holds, if that is a small constant expression."""
    where = initializer(node)
    if not where or not isinstance(kind, Int | Float) or not ("const" in node.quals or "__constexpr" in node.storage):
        return None
    try:
        with expressions.context.separate_block() as effects:
            value = convert(expressions.value(expressions.parse(where)), kind)
    except Unsupported:
        return None
    nodes = list(islice(walk(value), _CONSTANT_NODES + 1))
    plain = all(isinstance(part, Const | Cast | Unary | Binary | Select) for part in nodes)
    return value if plain and not effects and len(nodes) <= _CONSTANT_NODES else None


def initialize(expressions: Expressions, target: Var | Load, where: range) -> None:
    """Emits the stores of the initializer in this range of tokens, and zeroes the scalars that it omits."""
    context = expressions.context
    tokens, layouts = context.tokens, context.environment.layouts
    braced = tokens.words[where.start] == "{"
    if not isinstance(target, Load) or not isinstance(target.type, ArrayOf | Record):
        items = _items(tokens, where) if braced else [where]
        expressions.store(target, expressions.value(expressions.parse(items[0])) if items else Const(0, INT))
    elif context.environment.details and (braced or isinstance(target.type, ArrayOf)):
        if len(where) > _MOST_TOKENS:
            raise Unsupported(Construct.LARGE_AGGREGATE())
        _clear(expressions, target)
        _take(expressions, target, deque([where]))
    elif not braced:
        if isinstance(target.type, ArrayOf):
            raise Unsupported(Construct.UNBRACED_ARRAY())
        copy(context, target, expressions.operand(expressions.parse(where)))
    else:
        leaves = scalars(layouts, target)
        items = _items(tokens, where)
        if any(tokens.words[at][-1] == '"' for at in where):
            raise Unsupported(Construct.STRING_IN_INITIALIZER())
        flat = not any(tokens.words[item.start] in ("{", ".", "[") for item in items)
        # Where inner braces are left out, a struct among the items fails as a scalar, so none is misplaced.
        slots = leaves if flat else parts(layouts, target)
        filled: dict[int, range] = {}
        position = 0
        for item in items:
            if tokens.words[item.start] == "." and tokens.words[item.start + 2] == "=":
                position, item = slots.index(member(layouts, target, tokens.words[item.start + 1])), item[3:]
            if position >= len(slots) or position in filled or not item or tokens.words[item.start] in (".", "["):
                raise Unsupported(Construct.DESIGNATORS())
            filled[position] = item
            position += 1
        # C leaves the order open. Both compilers take that of the members.
        for position, item in sorted(filled.items()):
            initialize(expressions, slots[position], item)
        for position, slot in enumerate(slots):
            for leaf in () if position in filled else scalars(layouts, slot):
                expressions.store(leaf, Const(0, INT))


def _call(expressions: Expressions, name: str, *arguments: Expr) -> None:
    expressions.context.block.append(Invoke(None, f"__builtin_{name}", arguments, expressions.context.location))


def _clear(expressions: Expressions, target: Load) -> None:
    """Zeroes an aggregate, unless its size is unknown."""
    layouts = expressions.context.environment.layouts
    try:
        for leaf in scalars(layouts, target):
            expressions.store(leaf, Const(0, INT))
    except Unsupported:
        if measure := layouts.measure(target.type):
            _call(expressions, "memset", target.address, Const(0, INT), Const(measure[0], INDEX))


def _take(expressions: Expressions, target: Load, items: deque[range]) -> None:
    """Initializes a cleared object from the first item or, where its braces are left out, from several."""
    tokens, kind = expressions.context.tokens, target.type
    if not isinstance(kind, ArrayOf | Record):
        return initialize(expressions, target, items.popleft())
    is_braced = tokens.words[items[0].start] == "{"
    inner = _items(tokens, items[0]) if is_braced else [items[0]]
    is_string = len(inner) == 1 and all(tokens.words[at][0] == '"' for at in inner[0])
    if is_string and isinstance(kind, ArrayOf) and isinstance(kind.element, Int):
        items.popleft()
        most = [Const(kind.extent, INDEX)] if isinstance(kind.extent, int) else []
        text = expressions.value(expressions.parse(inner[0]))
        return _call(expressions, "strncpy" if most else "strcpy", target.address, text, *most)
    if is_braced:
        items.popleft()
        return _fill(expressions, target, deque(inner), is_braced=True)
    with expressions.context.separate_block():
        is_whole = isinstance(kind, Record) and expressions.operand(expressions.parse(items[0])).type == kind
    if is_whole:
        return initialize(expressions, target, items.popleft())
    return _fill(expressions, target, items, is_braced=False)


def _fill(expressions: Expressions, target: Load, items: deque[range], *, is_braced: bool) -> None:
    """Initializes the parts of a cleared aggregate. A designator belongs to the innermost braces."""
    tokens, layouts, kind = expressions.context.tokens, expressions.context.environment.layouts, target.type
    members = parts(layouts, target) if isinstance(kind, Record) else []
    count = kind.extent if isinstance(kind, ArrayOf) else len(members)
    position: int | None = 0
    filled: set[int] = set()
    while items:
        item, is_nested = items[0], False
        if (word := tokens.words[item.start]) in (".", "["):
            if not is_braced:
                return
            stop = item.start + 2 if word == "." else tokens.after(item.start)
            if word == ".":
                position = members.index(member(layouts, target, tokens.words[item.start + 1]))
            else:
                position = constant(expressions.value(expressions.parse(range(item.start + 1, stop - 1))))
            is_nested = tokens.words[stop] != "="
            items[0] = range(stop + (not is_nested), item.stop)
        elif position == count and not is_braced:
            return
        if position is None or position == count or (position in filled and not is_nested):
            raise Unsupported(Construct.DESIGNATORS())
        filled.add(position)
        slot = members[position] if members else element(target, position)
        if is_nested:
            _fill(expressions, slot, deque([items.popleft()]), is_braced=True)
        else:
            _take(expressions, slot, items)
        position = None if is_nested else position + 1
