"""Prints programs as C."""

import re
from pathlib import Path

from tests.fuzz import arithmetic, definitions
from tests.fuzz.arithmetic import FILLED, Value, any_value, common_type, is_unsigned
from tests.fuzz.calls import MAX_SIZE, MAX_WORK, encode
from tests.fuzz.declarations import array_name, extent_text, grouped, interface, plus, size_text
from tests.fuzz.directives import directive
from tests.fuzz.loops.program import LoopProgram
from tests.fuzz.scopes import renamed
from tests.fuzz.tree import (
    REALS,
    STATEFUL_BOUND,
    TABLE_LENGTH,
    Access,
    Constant,
    Declare,
    If,
    Invoke,
    Local,
    Loop,
    Name,
    Operation,
    Return,
    Skip,
    Stateful,
    Store,
    Subscript,
    Swap,
    Use,
    find,
    helpers_of,
    named_of,
)

_BRACKETED = ("rows", "vla", "fixed", "static", "local")


class OutOfScope(Exception):
    """The tree uses a name that nothing declares. Only shrinking makes such trees."""


def _indented(lines):
    return ["    " + line for line in lines]


class _Printer:
    """`scope` maps the names of scalars and counters to their values, and other declared names to None."""

    def __init__(self, program, calm):
        self.program = program
        #: Signed types that are assumed to get only small values and small addends, so that `+=` cannot overflow.
        self.calm = calm
        #: The types for which that turned out false.
        self.agitated = set()
        self.threaded = is_threaded(program)
        #: The type that the function returns.
        self.result = "void"
        self.in_directive = False
        self.temporaries = 0
        #: Declarations that must come before the statement that is being printed.
        self.pending = []
        self.walkers = {}
        self.outliving = {}

    def size(self, size):
        return size_text(size, self.program)

    def temporary(self, prefix, type_, value):
        self.temporaries += 1
        self.pending.append(f"{type_}{prefix}{self.temporaries} = {value};")
        return f"{prefix}{self.temporaries}"

    def flush(self):
        lines, self.pending = self.pending, []
        return lines

    def lookup(self, name, scope):
        if name not in scope:
            raise OutOfScope(name)
        return scope[name]

    def subscript(self, subscript, dimension, scope):
        if not subscript.counters:
            return str(subscript.offset)
        at = " + ".join(self.lookup(counter, scope).text for counter in subscript.counters)
        size, ahead = self.size(dimension.sizes[0]), subscript.offset > 0
        return {
            "offset": plus(f"{dimension.scale} * {at}" if dimension.scale > 1 else at, subscript.offset),
            "reversed": f"{size} - 1 - {at}",
            "pivot": f"{size} / 2",
            "halved": f"{at} / 2",
            "remainder": f"{at} % 3",
            "periodic": f"({at} + 1) % {size}" if ahead else f"({at} + {size} - 1) % {size}",
            "clamped": f"{at} + 1 < {size} ? {at} + 1 : {size} - 1" if ahead else f"{at} > 0 ? {at} - 1 : 0",
            "indirect": f"pick[{at}] % {size}",
        }[subscript.kind]

    def row(self, access, scope):
        """Splits an access into a base, the offset of its row from that base if any, and the offset within the row."""
        array = access.array
        name = array_name(array, self.program)
        dimensions = array.dimensions[:-1] if array.style == "fields" else array.dimensions
        *outer, last = (self.subscript(s, d, scope) for s, d in zip(access.subscripts, dimensions, strict=False))
        if array.style in _BRACKETED:
            return name + "".join(f"[{text}]" for text in outer), "", last
        widths = [grouped(extent_text(dimension, self.size)) for dimension in dimensions[1:]]
        if array.style == "strided" and not outer:
            last = f"{grouped(last)} * {name}_stride"
        elif array.style in ("strided", "struct") and outer:
            widths[-1] = f"{name}_stride" if array.style == "strided" else f"{name}->cols"
        start = ""
        for text, width in zip(outer, widths, strict=True):
            start = f"({start} + {grouped(text)}) * {width}" if start else f"{grouped(text)} * {width}"
        return name + "->data" * (array.style == "struct"), start, last

    def row_pointer(self, access, prefix, scope):
        base, start, _ = self.row(access, scope)
        type_ = f"{'const ' * access.array.constant}{access.array.element} *"
        return self.temporary(prefix, type_, f"{base} + {start}" if start else base)

    def place(self, access, scope):
        style = access.array.style
        if access in self.walkers:
            return f"(*{self.walkers[access]})"
        if style == "cursor":
            return f"*{access.array.name}++"
        if style == "local":
            self.lookup(access.array.name, scope)
        base, start, last = self.row(access, scope)
        at = f"{start} + {f'({last})' if '?' in last else last}" if start else last
        if access.spelling == "row" and style not in ("fields", "optional"):
            return f"{self.row_pointer(access, 'row', scope)}[{last}]"
        if access.spelling == "index":
            at = self.temporary("at", "int ", at)
        elif access.spelling == "helper" and start:
            at = f"offset({start}, {last})"
        if style == "fields":
            return f"{base}[{at}].{('re', 'im')[access.subscripts[-1].offset]}"
        return f"({base} ? {base}[{at}] : 1)" if style == "optional" else f"{base}[{at}]"

    def declare(self, named, scope):
        if named.place in ("function", "statement") and named.name not in scope:
            self.pending.append(definitions.declaration(named, self.program))
            scope[named.name] = None

    def use(self, named, operands, scope):
        self.declare(named, scope)
        name, values = definitions.spelling(named, self.program), [self.value(each, scope) for each in operands]
        if named.form == "typedef":
            converted = arithmetic.convert(values[0], named.type)
            return converted._replace(text=converted.text.replace(named.type, name, 1))
        if named.form == "table":
            at = arithmetic.integral(values[0]).text
            # Only a helper's counter, which runs over the table, has such a name.
            fits = at in map(str, range(TABLE_LENGTH)) or re.fullmatch(r"k\d+", at)
            name += f"[{at}]" if fits else f"[{at} & {TABLE_LENGTH - 1}]"
        value = any_value(name, named.type)
        return value._replace(bound=FILLED) if named.type in ("int", "long") else value

    def invoke(self, helper, operands, scope):
        name, values = f"{helper.name}_{self.program.seed}", [self.value(each, scope) for each in operands]
        if isinstance(helper, Stateful):
            return Value(f"{name}({''.join(f'&{value.text}' for value in values)})", helper.type, STATEFUL_BOUND)
        pairs = zip(helper.parameters, values, strict=True)
        texts = ((value if type_ in REALS else arithmetic.integral(value)).text for (_, type_), value in pairs)
        return any_value(f"{name}({', '.join(texts)})", helper.type)

    def value(self, expression, scope):
        match expression:
            case Name(name):
                return self.lookup(name, scope)
            case Constant(int(number)):
                return Value(str(number) if number >= 0 else f"({number})", "int", abs(number))
            case Constant(number):
                text = f"{number}{'f' * (self.program.real == 'float')}"
                return any_value(f"({text})" if text[0] == "-" else text, self.program.real)
            case Operation(operator, operands):
                return arithmetic.apply(operator, [self.value(each, scope) for each in operands], self.threaded)
            case Use(named, operands):
                return self.use(named, operands, scope)
            case Invoke(helper, operands):
                return self.invoke(helper, operands, scope)
        array = expression.array
        value = any_value(self.place(expression, scope), array.element)
        return value._replace(bound=FILLED) if array.constant and array.element in ("int", "long") else value

    def stored(self, type_, operator, expression, scope):
        """The right side of an assignment to a place of this type."""
        value = self.value(expression, scope)
        if type_ in REALS:
            return value.text
        if value.type in REALS and any(find(expression, Stateful)):
            value = value._replace(text=self.temporary("once", f"{value.type} ", value.text))
        value = arithmetic.integral(value)
        if arithmetic.overflows(type_, value.bound * (MAX_WORK + 1) + FILLED):
            self.agitated.add(type_)
        wide = common_type(type_, value.type)
        if (
            operator != "="
            and type_ not in self.calm
            and arithmetic.overflows(wide, any_value("", type_).bound + value.bound)
        ):
            value = arithmetic.wrapping(value, wide)
        return value.text

    def bounds(self, loop, scope):
        """The first value, and the limit before the margin is taken off."""
        size = self.size(loop.size)
        if loop.shape in ("full", "half"):
            return str(loop.low), size if loop.shape == "full" else f"{size} / 2"
        outer = self.lookup(loop.outer, scope).text
        return {
            "below": ("0", outer),
            "through": ("0", f"{outer} + 1"),
            "from": (outer, size),
            "above": (f"{outer} + 1", size),
            "band": (f"({outer} > 4 ? {outer} - 4 : 0)", f"({outer} + 6 < {size} ? {outer} + 6 : {size})"),
            "ragged": ("0", f"pick[{outer}] % ({size} + 1)"),
        }[loop.shape]

    def control(self, loop, form, scope):
        """The three clauses of a `for`. Nothing is subtracted where an unsigned type could wrap."""
        first, limit = self.bounds(loop, scope)
        at, types = loop.counter, [loop.type, self.program.size_type]
        types += [scope[loop.outer].type] if loop.outer in scope else []
        signed = not any(map(is_unsigned, types))
        if form == "down" and signed:
            return (
                plus(limit, -loop.high - 1),
                f"{at} >= {first}",
                f"{at} -= {loop.step}" if loop.step > 1 else f"{at}--",
            )
        if form == "down" and loop.high == 0:
            return limit, f"{at}-- > {first}", ""
        if form == "!=" and (loop.low, loop.high, loop.step) == (0, 0, 1) and loop.shape != "band":
            test = f"{at} != {limit}"
        elif form == "<=" and signed:
            test = f"{at} <= {plus(limit, -loop.high - 1)}"
        else:
            test = f"{at} < {plus(limit, -loop.high)}" if signed else f"{plus(at, loop.high)} < {limit}"
        return first, test, f"{at} += {loop.step}" if loop.step > 1 else f"{at}++"

    def start_walkers(self, loop, scope):
        """Pointers for rows that the loop runs along from their start, so that they never leave the row."""
        if not loop.walks or (loop.low, loop.step) != (0, 1) or loop.form == "down":
            return {}
        walkers, along = {}, Subscript("offset", (loop.counter,))
        for access in find(tuple(s for s in loop.body if isinstance(s, Store | Declare)), Access):
            array, rest = access.array, access.subscripts[:-1]
            fits = access.subscripts[-1:] == (along,) and array.dimensions[-1].scale == 1
            fits = fits and array.style in ("flat", "global", "struct", "rows", "vla", "fixed", "static")
            fits = fits and loop.shape not in ("from", "above", "band")
            if fits and access not in walkers and not any(loop.counter in s.counters for s in rest):
                walkers[access] = self.row_pointer(access, "walk", scope)
        return walkers

    def loop(self, loop, scope):
        inside = scope | {loop.counter: Value(loop.counter, loop.type, MAX_SIZE)}
        # OpenMP wants the counter alone on one side of the test, and a bound of the counter's type.
        canonical = loop.type == self.program.size_type and not (loop.high and is_unsigned(loop.type))
        pragma = directive(loop, self.program) if canonical and not self.in_directive else ""
        form = "<" if pragma or (loop.form == "while" and any(find(loop, Skip))) else loop.form
        first, test, step = self.control(loop, form, scope)
        walkers = self.start_walkers(loop, inside)
        lines = self.flush() + [pragma] * bool(pragma)
        steps = [step, *(f"{walker}++" for walker in walkers.values())]
        # Loops that share a counter at the top of the function must agree on its type.
        shared = loop.outlives and self.outliving.setdefault(loop.counter, loop.type) == loop.type
        start = f"{'' if shared else loop.type + ' '}{loop.counter} = {first};"
        saved = self.walkers, self.in_directive
        self.walkers, self.in_directive = self.walkers | walkers, self.in_directive or bool(pragma)
        body = self.block(loop.body, inside)
        self.walkers, self.in_directive = saved
        if form != "while":
            return [*lines, f"for ({start} {test}; {', '.join(steps)}) {{", *body, "}"]
        whole = [start, f"while ({test}) {{", *body, *_indented(f"{each};" for each in steps), "}"]
        return [*lines, *whole] if shared else [*lines, "{", *_indented(whole), "}"]

    def statement(self, statement, scope):
        """Adds what the statement declares to the scope."""
        match statement:
            case Loop():
                return self.loop(statement, scope)
            case If(condition, body, otherwise):
                test = self.value(condition, scope).text
                lines = [*self.flush(), f"if ({test}) {{", *self.block(body, scope)]
                return [*lines, *(["} else {", *self.block(otherwise, scope)] if otherwise else []), "}"]
            case Skip(condition):
                line = f"if ({self.value(condition, scope).text}) continue;"
            case Store(target, operator, value):
                place = self.value(target, scope)
                line = f"{place.text} {operator} {self.stored(place.type, operator, value, scope)};"
            case Declare(name, type_, value):
                line = f"{type_} {name} = {self.stored(type_, '=', value, scope)};"
                scope[name] = any_value(name, type_)
            case Return(value):
                line = f"return {self.stored(self.result, '=', value, scope)};"
            case Local(array):
                line, scope[array.name] = f"{array.element} {array.name}[3] = {{0, 0, 0}};", None
            case Swap(first, second):
                old = self.temporary("old", f"{first.element} *", first.name)
                line = f"{first.name} = {second.name}; {second.name} = {old};"
        return [*self.flush(), line]

    def block(self, statements, scope):
        scope = dict(scope)
        return _indented([line for statement in statements for line in self.statement(statement, scope)])

    def outermost_block(self, statements, scope, unused=()):
        for named in (*unused, *(use.named for use in find(statements, Use))):
            if named.place == "function" or named in unused:
                self.declare(named, scope)
        return [*_indented(self.flush()), *self.block(statements, scope)]

    def helper(self, helper):
        if isinstance(helper, Stateful):
            body = _indented(definitions.stateful_body(helper, self.program))
        else:
            self.result = helper.type
            body = self.outermost_block(
                helper.body, {name: any_value(name, type_) for name, type_ in helper.parameters}
            )
        return [f"{definitions.signature(helper, self.program)} {{", *body, "}"]

    def body(self):
        program = self.program
        scope = {"flag": Value("flag", "int", 1), "alpha": any_value("alpha", program.real)}
        scalars = program.scalars + program.sums
        lines = self.outermost_block(scalars + program.body, scope, program.unused)
        kept = {scalar.name: scalar.type for scalar in scalars} | self.outliving
        counters = [f"{type_} {name} = 77;" for name, type_ in self.outliving.items()]
        keeps = [f"keep_{'real' if type_ in REALS else 'integer'}({name});" for name, type_ in kept.items()]
        return [*_indented(counters), *lines, *_indented(keeps)]


def kernel_name(program):
    return f"kernel_{program.seed}"


def is_threaded(program):
    if isinstance(program, LoopProgram):
        return program.is_threaded
    return any(loop.pragma for loop in find(program.body, Loop))


def functions(program):
    """The lines of each helper and then of the kernel, before any name hides another."""
    trial = _Printer(program, {"int", "long"})
    trial.body()
    body = _Printer(program, {"int", "long"} - trial.agitated).body()
    kernel = [f"void {kernel_name(program)}({', '.join(interface(program).parameters)}) {{", *body, "}"]
    return [*(_Printer(program, set()).helper(helper) for helper in helpers_of(program.body)), kernel]


def file_scope(program):
    """The declarations ahead of the functions."""
    named = [definitions.declaration(each, program) for each in named_of(program) if each.place in ("file", "late")]
    prototypes = [f"{definitions.signature(each, program)};" for each in helpers_of(program.body) if each.late]
    return [*interface(program).ahead, *named, *prototypes]


def _program(program):
    *texts, kernel = renamed(functions(program), program.renames)
    helpers, named = list(zip(helpers_of(program.body), texts, strict=True)), named_of(program)
    face, seed = interface(program), program.seed
    before = [line for each in named for line in definitions.assignments(each, program, is_threaded(program))]
    numbers = ",\n    ".join(", ".join(map(str, encode(call, program))) for call in program.calls)
    # The pointer hides the callee: gcc 12 can take a kernel with strided stores for pure, and drop the call.
    entry = f"void (*volatile kernel)({', '.join(face.parameters)}) = {kernel_name(program)};"
    return [
        *file_scope(program),
        *(line for helper, text in helpers if not helper.late for line in text),
        *kernel,
        *(line for helper, text in helpers if helper.late for line in text),
        *(definitions.definition(each, program) for each in named if each.is_defined_late),
        f"static void call_{seed}(const struct call *call) {{",
        *_indented([entry, *before, *face.before, f"kernel({', '.join(face.arguments)});", *face.after]),
        "}",
        f"static const int numbers_{seed}[] = {{\n    {numbers}}};\n",
    ]


def _lines(program):
    return program.lines() if isinstance(program, LoopProgram) else _program(program)


def print_programs(programs):
    """One translation unit, to be linked with harness.c."""
    lines = [Path(__file__).with_name("prelude.h").read_text()]
    lines += [line for program in programs for line in _lines(program)]
    table = (f"{{{p.seed}, call_{p.seed}, {len(p.calls)}, numbers_{p.seed}}}, " for p in programs)
    return "\n".join([*lines, f"const struct program programs[] = {{{''.join(table)}{{0}}}};\n"])
