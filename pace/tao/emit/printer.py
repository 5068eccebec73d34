"""This module prints statements and functions as C."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pace.ir.expr import Assign, Binary, Call, Expr, IfThen, Index, Instruction, Load, Primitive, Var, assignments, walk
from pace.ir.loops import (
    THREAD,
    THREADS,
    Block,
    Branch,
    CallStatement,
    Code,
    For,
    Goto,
    Label,
    Node,
    Return,
    instructions,
)
from pace.ir.nest import Team
from pace.ir.poly import TRUE, Cond, Poly, condition_symbols
from pace.ir.types import INDEX, VOID, Pointer, Symbol, Type, Vector
from pace.support.records import Frozen, replace
from pace.tao.emit.expressions import ExpressionPrinter
from pace.tao.emit.teams import forks, is_uniform, on_every_thread
from pace.tao.emit.x86 import masked_store, partial_store
from pace.tao.isa import VectorUnit
from pace.tao.memory import assigned

_INDENT = "    "
#: These are gcc's options for each value of the plan's `native` setting. None of them can change a result, since they
#: act after the floating-point operations have been chosen.
_NATIVE_OPTIONS = {
    "unroll": ("unroll-loops",),
    "schedule": ("schedule-insns", "sched-pressure"),
    "align": ("align-loops=64",),
    "rename": ("rename-registers",),
    "addresses": ("no-ivopts",),
}


class CFunction(Frozen, frozen=True):
    """This is a generated function. Its name gets the file's prefix."""

    name: str
    result: Type
    parameters: tuple[Symbol, ...]
    body: Code
    #: Whether this is a kernel: compiled for the vector unit, with pointers that overlap nothing written.
    is_kernel: bool = False
    #: The value of the plan's `native` setting, which gives gcc more options for a kernel.
    native: str = "auto"
    #: The OpenMP team that the user asked for. Other threads compute in the caller's floating-point environment.
    team: Team | None = None
    #: Its accesses of different types may overlap, and must then keep their order.
    aliases: bool = False


def print_function(function: CFunction, printer: ExpressionPrinter, unit: VectorUnit) -> list[str]:
    target, attributes, pragmas = unit.target, ["__noinline__"], []
    if function.is_kernel:
        if unit.extra_features:
            attributes.append(f'__target__("{",".join(unit.extra_features)}")')
        if target.compiler == "gcc":
            # A wider instruction set may bring fused multiply-add with it, which would change the bits.
            level = '"Ofast"' if "-Ofast" in target.liberties else '"O2"'  # A level resets the flags that it implies.
            options = [level, '"no-tree-vectorize"'] + ['"fp-contract=off"'] * (not target.contracts)
            # gcc may address an array from a null base, and then take the kernel for one that has no effect.
            options.append('"no-delete-null-pointer-checks"')
            options += ['"no-strict-aliasing"'] * function.aliases
            options += [f'"{option}"' for option in _NATIVE_OPTIONS.get(function.native, ())]
            attributes.append(f"__optimize__({', '.join(options)})")
        else:
            attributes.append(f"__min_vector_width__({8 * unit.bytes})")
            pragmas = [] if target.contracts else ["#pragma clang fp contract(off)"]
    restricted = [function.is_kernel and isinstance(p.type, Pointer) for p in function.parameters]
    parameters = [
        printer.declaration(p, "__restrict " * r) for p, r in zip(function.parameters, restricted, strict=True)
    ]
    head = f"static {printer.type(function.result)} {printer.prefix}{function.name}({', '.join(parameters) or 'void'})"
    body = StatementPrinter(printer, unit, function.team).scope(function.body, set(function.parameters))
    return [f"__attribute__(({', '.join(attributes)}))", head, "{", *pragmas, *indented(body), "}", ""]


def print_typedefs(vectors: dict[str, Vector]) -> list[str]:
    """Prints the vector types, aligned to one byte so that any element may start a vector."""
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
    """Returns the variables that are read outside the block of their first assignment, or ahead of it."""
    return _read_out_of_scope(code, set()) & assigned(instructions(code))


def free_symbols(code: Code) -> list[Symbol]:
    """Returns the symbols that the code takes from outside, in a reproducible order."""
    return sorted(_read_out_of_scope(code, set()) - (assigned(instructions(code)) - {THREAD}), key=lambda s: s.serial)


def _read_out_of_scope(code: Iterable[Node | Instruction], visible: set[Symbol]) -> set[Symbol]:
    """Returns the symbols that would be unknown at some use, were each declared where it is first assigned."""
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
    """This prints the statements of one function. `visible` is always the set of symbols that are declared so far."""

    def __init__(self, printer: ExpressionPrinter, unit: VectorUnit, team: Team | None = None) -> None:
        self.printer, self.unit, self.team = printer, unit, team
        self.text = printer.text
        #: Whether the code at hand already runs on every thread of a team.
        self.in_team = False

    def scope(self, code: Code, visible: set[Symbol]) -> list[str]:
        """Prints code that shares no variable of its own with anything outside."""
        early = _read_out_of_scope(code, visible) & assigned(instructions(code))
        targets = (a.target.symbol for a in assignments(instructions(code)) if isinstance(a.target, Var))
        ordered = [symbol for symbol in dict.fromkeys(targets) if symbol in early]
        return [f"{self.printer.declaration(symbol)} = {{0}};" for symbol in ordered] + self.block(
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
                    keyword = "while" if isinstance(node, Branch) and node.repeats else "if"
                    lines += ["{" if condition == TRUE else f"{keyword} ({test}) {{"]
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
                case Goto(label):
                    lines.append(f"goto {self.printer.name(label)};" if label else "break;")
                case Label(symbol):
                    lines.append(f"{self.printer.name(symbol)}: __attribute__((__unused__));")
        return lines

    def parallel_region(self, body: list[str]) -> list[str]:
        """Puts the lines into an OpenMP parallel region."""
        name, prefix = self.printer.name, self.printer.prefix
        directive = f"#pragma omp parallel num_threads({prefix}resizable({name(THREADS)}))"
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
        """Returns a loop around parallel loops in a form that all threads run, so that they are started just once.

        The result is None unless the threads can run it with no variable in common.
        """
        if not forks(loop.body) or loop.is_remainder or THREADS not in visible:
            return None
        if self.unit.target.compiler == "clang" and self.unit.extra_features:
            return None  # clang compiles a parallel region without its function's `target`.
        shared = replace(loop, body=on_every_thread(loop.body))
        apart = visible.isdisjoint(assigned(instructions(loop.body)) - {THREAD}) and not _read_out_of_scope(
            [shared], visible
        )
        return shared if apart and is_uniform(loop.body) else None

    def assignment(self, assignment: Assign, visible: set[Symbol]) -> str:
        target, value = assignment.target, assignment.value
        if isinstance(value, Primitive) and value.op == "prefetch":
            return f"{self.text(Call('.prefetch', value.operands, VOID))};"
        if isinstance(target, Var) and target.symbol not in visible:
            visible.add(target.symbol)
            return f"{self.printer.declaration(target.symbol)} = {self.text(value)};"
        if isinstance(value, Primitive) and value.op in ("where", "first_bytes"):
            assert isinstance(target, Load)
            store = masked_store if value.op == "where" else partial_store
            return f"{self.text(store(target, *value.operands))};"
        if isinstance(value, Binary) and value.op in "+-*/" and value.left == target:
            return f"{self.text(target)} {value.op}= {self.text(value.right)};"
        return f"{self.text(target)} = {self.text(value)};"

    def loop(self, loop: For, visible: set[Symbol]) -> list[str]:
        name = self.printer.name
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
