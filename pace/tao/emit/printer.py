"""C text for statements and functions. All generated C is printed here and in `expressions`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pace.ir.expr import Assign, Binary, Call, Expr, IfThen, Index, Instruction, Load, Primitive, Var, assignments, walk
from pace.ir.loops import THREAD, THREADS, Block, Branch, CallStatement, Code, For, Node, Return, instructions
from pace.ir.nest import Team
from pace.ir.poly import TRUE, Cond, Poly, condition_symbols
from pace.ir.source import StaticObject
from pace.ir.types import INDEX, VOID, Pointer, Symbol, Type, Vector
from pace.tao.emit.expressions import ExpressionPrinter
from pace.tao.emit.teams import forks, is_steady, on_every_thread
from pace.tao.emit.x86 import masked_store
from pace.tao.isa import VectorUnit
from pace.tao.memory import assigned

_INDENT = "    "
_ROW_TOKENS = 24


@dataclass(frozen=True, slots=True)
class CFunction:
    """A generated function. Its name gets the file's prefix."""

    name: str
    result: Type
    parameters: tuple[Symbol, ...]
    body: Code
    #: Whether this is a kernel: compiled for the vector unit, with pointers that overlap nothing written.
    is_kernel: bool = False
    #: More options for gcc to compile a kernel with, without their `-f`. None of them may change a result.
    options: tuple[str, ...] = ()
    #: The OpenMP team that the user asked for. Other threads compute in the caller's floating-point environment.
    team: Team | None = None


def print_function(routine: CFunction, speller: ExpressionPrinter, unit: VectorUnit) -> list[str]:
    target, attributes, pragmas = unit.target, ["__noinline__"], []
    if routine.is_kernel:
        if unit.extra_features:
            attributes.append(f'__target__("{",".join(unit.extra_features)}")')
        if target.compiler == "gcc":
            # A wider instruction set may bring fused multiply-add with it, which would change the bits.
            level = '"Ofast"' if "-Ofast" in target.liberties else '"O2"'  # A level resets the flags that it implies.
            options = [level, '"no-tree-vectorize"'] + ['"fp-contract=off"'] * (not target.contracts)
            # gcc may address an array from a null base, and then take the kernel for one that has no effect.
            options.append('"no-delete-null-pointer-checks"')
            options += [f'"{option}"' for option in routine.options]
            attributes.append(f"__optimize__({', '.join(options)})")
        else:
            attributes.append(f"__min_vector_width__({8 * unit.bytes})")
            pragmas = [] if target.contracts else ["#pragma clang fp contract(off)"]
    restricted = [routine.is_kernel and isinstance(p.type, Pointer) for p in routine.parameters]
    parameters = [
        speller.declaration(p, "__restrict " * r) for p, r in zip(routine.parameters, restricted, strict=True)
    ]
    printer = StatementPrinter(speller, unit, routine.team)
    head = f"static {speller.type(routine.result)} {speller.prefix}{routine.name}({', '.join(parameters) or 'void'})"
    body = printer.scope(routine.body, set(routine.parameters))
    return [f"__attribute__(({', '.join(attributes)}))", head, "{", *pragmas, *indented(body), "}", ""]


def print_accessor(name: str, symbol: Symbol, static: StaticObject) -> tuple[str, list[str]]:
    """The prototype and the definition of a function that returns the address of an object."""
    head, body = f"static __inline__ const void *{name}(void)", [f"return &{symbol.name};"]
    for number, tokens in enumerate(reversed(static.declarations)):
        rows = (" ".join((*tokens, ";")[at : at + _ROW_TOKENS]) for at in range(0, len(tokens) + 1, _ROW_TOKENS))
        body = [*rows, *(["{", *indented(body), "}"] if number else body)]
    return f"{head};", [head, "{", *indented(body), "}", ""]


def print_typedefs(vectors: dict[str, Vector]) -> list[str]:
    """Aligned to one byte, so that any element may start a vector."""
    return [
        f"typedef {kind.element.name} {name} "
        f"__attribute__((__vector_size__({kind.lanes * kind.element.bits // 8}), __aligned__(1)));"
        for name, kind in vectors.items()
    ]


def indented(lines: Iterable[str]) -> list[str]:
    return [line if line.startswith("#") else _INDENT + line for line in lines]


def _steps(code: Iterable[Node | Instruction]) -> Iterator[Node | Instruction]:
    for node in code:
        yield from node.instructions if isinstance(node, Block) else [node]


def _used(value: Expr | Poly | Cond) -> Iterator[Symbol]:
    if isinstance(value, Poly):
        yield from value.symbols()
    elif isinstance(value, Cond):
        yield from condition_symbols(value)
    else:
        for node in walk(value):
            yield from (
                [node.symbol] if isinstance(node, Var) else node.value.symbols() if isinstance(node, Index) else ()
            )


def outliving(code: Code) -> set[Symbol]:
    """The variables that are read outside the block of their first assignment, or ahead of it."""
    return _read_out_of_scope(code, set()) & assigned(instructions(code))


def free_symbols(code: Code) -> list[Symbol]:
    """What the code takes from outside, in a reproducible order."""
    return sorted(_read_out_of_scope(code, set()) - (assigned(instructions(code)) - {THREAD}), key=lambda s: s.serial)


def _read_out_of_scope(code: Iterable[Node | Instruction], visible: set[Symbol]) -> set[Symbol]:
    """The symbols that would be unknown at some use, were each declared where it is first assigned."""
    visible, missing = set(visible), set[Symbol]()

    def use(*values: Expr | Poly | Cond) -> None:
        missing.update(symbol for value in values for symbol in _used(value) if symbol not in visible)

    for node in _steps(code):
        match node:
            case Assign(Var(symbol), value):
                use(value)
                visible.add(symbol)
            case Assign(target, value):
                use(target, value)
            case IfThen(condition, then, otherwise) | Branch(condition, then, otherwise):
                use(condition)
                missing |= _read_out_of_scope(then, visible) | _read_out_of_scope(otherwise, visible)
            case For():
                use(node.upper, *[node.lower] * (not node.is_remainder), *dict(node.derived).values())
                use(*[Var(THREADS)] * bool(node.parallel))
                own = {node.counter, *dict(node.derived), *[THREAD] * bool(node.parallel)}
                missing |= _read_out_of_scope(node.body, visible | own)
            case CallStatement(value) | Return(value):
                use(value)
    return missing


class StatementPrinter:
    def __init__(self, speller: ExpressionPrinter, unit: VectorUnit, team: Team | None = None) -> None:
        self.speller, self.unit, self.team = speller, unit, team
        self.text = speller.text
        #: Whether the code at hand already runs on every thread of a team.
        self.in_team = False

    def scope(self, code: Code, visible: set[Symbol]) -> list[str]:
        """Code that shares no variable of its own with anything outside."""
        early = _read_out_of_scope(code, visible) & assigned(instructions(code))
        targets = (a.target.symbol for a in assignments(instructions(code)) if isinstance(a.target, Var))
        ordered = [symbol for symbol in dict.fromkeys(targets) if symbol in early]
        return [f"{self.speller.declaration(symbol)} = {{0}};" for symbol in ordered] + self.block(
            code, visible | early
        )

    def block(self, code: Iterable[Node | Instruction], visible: set[Symbol]) -> list[str]:
        visible, lines = set(visible), list[str]()
        for node in _steps(code):
            match node:
                case Assign():
                    lines.append(self.assignment(node, visible))
                case IfThen(condition, then, otherwise) | Branch(condition, then, otherwise):
                    test = self.text(condition)
                    test = f"__builtin_expect({test}, 0)" if isinstance(node, Branch) and node.unlikely else test
                    lines += ["{" if condition == TRUE else f"if ({test}) {{"]
                    lines += indented(self.block(then, visible))
                    lines += ["} else {", *indented(self.block(otherwise, visible)), "}"] if otherwise else ["}"]
                case For() if not self.in_team and (shared := self.for_a_team(node, visible)):
                    self.in_team = True
                    lines += self.parallel_region(self.loop(shared, visible))
                    self.in_team = False
                case For() if node.parallel and not self.in_team:
                    lines += self.parallel_region(self.loop(node, visible))
                case For():
                    lines += self.loop(node, visible)
                case CallStatement(call):
                    lines.append(f"{self.text(call)};")
                case Return(value):
                    lines.append(f"return {self.text(value)};")
        return lines

    def parallel_region(self, body: list[str]) -> list[str]:
        name, prefix = self.speller.name, self.speller.prefix
        directive = f"#pragma omp parallel num_threads({name(THREADS)})"
        if self.team:
            return [directive + f" proc_bind({self.team.binding})" * bool(self.team.binding), "{", *indented(body), "}"]
        # The source computes under the caller's rounding mode, flush-to-zero and traps, and leaves its flags there.
        callers, after, own = (name(Symbol(word)) for word in ("callers_environment", "environment", "own_environment"))
        each = [
            f"unsigned long {own} = {prefix}environment();",
            f"{prefix}set_environment({callers});",
            *body,
            f"{after} = {prefix}environment();",
            f"{prefix}set_environment({own});",
        ]
        region = [
            f"{directive} reduction(| : {after})",
            "{",
            *indented(each),
            "}",
            f"{prefix}set_environment({after});",
        ]
        return ["{", *indented([f"unsigned long {callers} = {prefix}environment(), {after} = 0;", *region]), "}"]

    def for_a_team(self, loop: For, visible: set[Symbol]) -> For | None:
        """A loop around parallel loops starts threads just once, if all can run it with no variable in common."""
        if not forks(loop.body) or loop.is_remainder or THREADS not in visible:
            return None
        if self.unit.target.compiler == "clang" and self.unit.extra_features:
            return None  # clang compiles a parallel region without its function's `target`.
        shared = replace(loop, body=on_every_thread(loop.body))
        apart = visible.isdisjoint(assigned(instructions(loop.body)) - {THREAD}) and not _read_out_of_scope(
            [shared], visible
        )
        return shared if apart and is_steady(loop.body) else None

    def assignment(self, assignment: Assign, visible: set[Symbol]) -> str:
        target, value = assignment.target, assignment.value
        if isinstance(value, Primitive) and value.op == "prefetch":
            return f"{self.text(Call('.prefetch', value.operands, VOID))};"
        if isinstance(target, Var) and target.symbol not in visible:
            visible.add(target.symbol)
            return f"{self.speller.declaration(target.symbol)} = {self.text(value)};"
        if isinstance(value, Primitive) and value.op == "where":
            assert isinstance(target, Load)
            return f"{self.text(masked_store(target, *value.operands))};"
        if isinstance(value, Binary) and value.op in "+-*/" and value.left == target:
            return f"{self.text(target)} {value.op}= {self.text(value.right)};"
        return f"{self.text(target)} = {self.text(value)};"

    def loop(self, loop: For, visible: set[Symbol]) -> list[str]:
        name = self.speller.name
        counter = name(loop.counter)
        starts = [] if loop.is_remainder else [(loop.counter, self.text(loop.lower))]
        starts += [(symbol, "0") for symbol, _ in loop.derived]
        start = ", ".join(f"{name(symbol)} = {value}" for symbol, value in starts)
        steps = [f"{counter}++" if loop.step == 1 else f"{counter} += {loop.step}"]
        steps += [f"{name(symbol)} += {self.text(amount)}" for symbol, amount in loop.derived]
        strict = loop.upper.constant < 0 and not loop.upper.is_constant
        test = f"{counter} < {self.text(loop.upper + 1)}" if strict else f"{counter} <= {self.text(loop.upper)}"
        inside = visible | {symbol for symbol, _ in starts}
        if loop.parallel:
            code = (Block((Assign(Var(THREAD), Call(".thread", (), INDEX)),)), *loop.body)
            body = self.scope(code, inside - assigned(instructions(code)))
        else:
            body = self.block(loop.body, inside)
        # C89 has no declarations in a `for`.
        apart = self.unit.target.standard == 1989 and bool(starts)
        head = f"for ({'long long ' * (bool(starts) and not apart)}{start}; {test}; {', '.join(steps)}) {{"
        lines = [*self.pragmas(loop), head, *indented(body), "}"]
        declared = f"long long {', '.join(name(symbol) for symbol, _ in starts)};"
        return ["{", *indented([declared, *lines]), "}"] if apart else lines

    def pragmas(self, loop: For) -> list[str]:
        if loop.parallel:
            return [f"#pragma omp for schedule({loop.parallel}){'' if self.in_team else ' nowait'}"]
        if self.unit.target.compiler == "clang" and all(isinstance(node, Block) for node in loop.body):
            return [
                "#pragma clang loop vectorize(disable) interleave(disable)" + " unroll(disable)" * loop.is_remainder
            ]
        return []
