"""Draws a loop for the SPMD vectorizer: one that branches, indexes or repeats as its data say."""

import random
from contextlib import contextmanager

from tests.fuzz.loops.program import MARK, OVERSHOOT, Array, LoopProgram, Reach, choose_calls
from tests.fuzz.loops.values import REALS, Values

#: Each feature has the share of the programs that may use it.
FEATURES = {
    "branches": 0.8,
    "library": 0.5,
    "mixed_types": 0.4,
    "records": 0.3,
    "offsets": 0.25,
    "odd_strides": 0.15,
    "fixed_cells": 0.2,
    "indirect": 0.25,
    "chosen_subscripts": 0.2,
    "chosen_pointers": 0.1,
    "in_place": 0.4,
    "sums": 0.3,
    "extremes": 0.3,
    "recurrences": 0.2,
    "last_values": 0.2,
    "compaction": 0.12,
    "exits": 0.15,
    "marked_end": 0.04,
    "inner_loops": 0.3,
    "local_arrays": 0.12,
    "helpers": 0.2,
    "complex": 0.1,
    "switch": 0.1,
    "memory_calls": 0.08,
    "globals": 0.1,
    "outer_loop": 0.15,
    "old_style": 0.05,
    "openmp": 0.15,
}
#: With these, iterations depend on each other.
_SERIAL = {"in_place", "recurrences", "last_values", "compaction", "exits", "marked_end", "globals"}
_UPWARD = ("for (i = 0; i < n; i++)", "for (i = 0; i != n; ++i)", "for (i = 1; i < n; i += 2)")
_SIGNED = ("for (i = 0; i <= n - 1; i++)", "for (i = n - 1; i >= 0; i--)", "for (i = 0; i < n; i += s + 1)")


def generate(seed, without=frozenset()):
    draw = random.Random(f"loop {seed}")
    features = {name for name, share in FEATURES.items() if draw.random() < share} - without
    features -= _SERIAL if "openmp" in features else set()
    return _Generator(seed, draw, frozenset(features)).program()


class _Generator:
    def __init__(self, seed, draw, features):
        self.seed, self.draw, self.features, self.values = seed, draw, features, Values(draw, features)
        self.real, self.is_threaded = self.values.real_type, "openmp" in features
        self.outside, self.declarations, self.kept, self.clauses = [], [], [], []
        names = list(self.values.elements)
        self.outputs = [names[0], *(name for name in names[2:] if draw.random() < 0.4)]
        if "in_place" not in features:
            self.values.inputs = [name for name in names if name not in self.outputs]
        self.count, self.depth = 0, 0

    def name(self, letter):
        self.count += 1
        return f"{letter}{self.seed}_{self.count}"

    def variable(self, kind, start, reduction=""):
        """Declares a variable that outlives the loop."""
        name = self.name("v")
        if self.values.has("globals", 0.5):
            self.outside.append(f"{kind} {name};")
            self.declarations.append(f"{name} = {start};")
        else:
            self.declarations.append(f"{kind} {name} = {start};")
        self.kept.append(f"keep_{'real' if kind in REALS else 'integer'}({name});")
        self.clauses += [f"reduction({reduction}: {name})"] * bool(reduction)
        return name

    def program(self):
        draw, values = self.draw, self.values
        if "helpers" in self.features:
            self._helpers()
        body = [self._temporary() + " /* needed */" for _ in range(draw.randint(1, 3))]
        body += [self._statement(2) for _ in range(draw.randint(1, 4))]
        body.insert(draw.randint(len(body) - 1, len(body)), self._store())
        head, step = self._head(body)
        if "marked_end" in self.features:
            values.elements["marked"], values.reaches["marked"] = draw.choice(("int", self.real)), {Reach(1, 1)}
            self.declarations.append(f"marked[n] = {MARK};")
            body.insert(0, f"if (marked[i] == {MARK}) break; /* needed */")
            head, step = f"for (i = 0; i < n + {OVERSHOOT}; i++)", "}"
        outer = "for (int t = 0; t <= flag; t++) {" if "outer_loop" in self.features else "{"
        opening = [*self.declarations, outer, *self._directive(), f"{head} {{"]
        closing = [f"{step}}}", "out:;" if "exits" in self.features else "", *self.kept]
        arrays = tuple(Array(name, kind, frozenset(values.reaches[name])) for name, kind in values.elements.items())
        parts = (tuple(f"    {line}" for line in part if line) for part in (opening, closing))
        calls = choose_calls(draw, self.is_threaded)
        return LoopProgram(
            self.seed, self.features, arrays, tuple(self.outside), next(parts), tuple(body), *parts, calls
        )

    def _head(self, body):
        """Returns the loop's head, and what ends its body."""
        draw, kind = self.draw, self.draw.choice(("int", "int", "int", "long", "unsigned", "unsigned long"))
        heads = [_UPWARD[0]] * 4 + [*_UPWARD, *_SIGNED * (not kind.startswith("unsigned"))]
        heads += ["for (i = n; i-- > 0;)", "i = 0; while (i < n)", "i = 0; if (n) do"] * (not self.is_threaded)
        head = draw.choice(heads)
        # A `continue` would skip the step of a `while` loop.
        head = _UPWARD[0] if head.startswith("i =") and any("continue" in statement for statement in body) else head
        if self.values.has("globals", 0.5):
            self.outside += [f"{kind} i{self.seed};", f"#define i i{self.seed}"]
            self.kept += ["keep_integer(i);", "#undef i"]
        elif "marked_end" not in self.features and head.startswith("for") and draw.random() < 0.5:
            head = head.replace("(i", f"({kind} i", 1)
        else:
            self.declarations.append(f"{kind} i = 0;")
            self.kept += ["keep_integer(i);"] * (not self.is_threaded)
        return head, "} while (++i < n);" if head.endswith("do") else "i++; " * ("while" in head) + "}"

    def _directive(self):
        if not self.is_threaded:
            return []
        clauses = " ".join([*self.clauses, self.draw.choice(("", "", "schedule(static)", "schedule(dynamic, 40)"))])
        return self.draw.choice(
            (
                [f"#pragma omp parallel for {clauses}"],
                [f"#pragma omp parallel for {clauses}"],
                ["#pragma omp parallel", f"#pragma omp for {clauses}"],
                [f"#pragma omp simd {' '.join(self.clauses)}"],
            )
        )

    def _helpers(self):
        real, draw = self.real, self.draw
        bodies = (
            "if (x < y) return x * y; if (y > 0.5f) return 1; return x / (2 + y * y);",
            "for (int k = 0; k < 12; k++) { if (x > 1) return x - k; x = x * 1.5f + y; } return x;",
            f"static const {real} table[4] = {{1, -2, 0.5, 3}}; return x * table[(x > 0) + 2 * (y > 0)];",
            "int k = 0; do x = (x + y) * 0.5f; while (x > 0.1f && ++k < 5); return x + k;",
        )
        for body in draw.sample(bodies, 2):
            self.values.helpers.append(name := self.name("h"))
            self.outside.append(f"static {real} {name}({real} x, {real} y) {{ {body} }}")

    @contextmanager
    def _scope(self):
        values = self.values
        saved = list(values.reals), list(values.integers), list(values.counters)
        yield
        values.reals, values.integers, values.counters = saved

    def _temporary(self):
        name, values = self.name("t"), self.values
        if self.draw.random() < 0.25:
            text = f"int {name} = {values.integer(2)} % 31;"
            values.integers.append(name)
        else:
            text = f"{self.real} {name} = {values.real(2)};"
            values.reals.append(name)
        return text

    def _block(self, depth):
        with self._scope():
            opening = [self._temporary()] if self.draw.random() < 0.2 else []
            return " ".join([*opening, *(self._statement(depth) for _ in range(self.draw.randint(1, 2)))])

    def _statement(self, depth):
        kinds = {
            "": (self._store, self._assignment),
            "branches": (self._branch, self._branch) * bool(depth),
            "sums": (self._sum,) * 2,
            "extremes": (self._extreme,) * 2,
            "recurrences": (self._recurrence,) * 2 * (not self.depth),
            "last_values": (self._last_value,) * 2,
            "compaction": (self._compaction,) * 3 * (not self.depth),
            "exits": (self._exit,) * 2 * (not self.depth),
            "inner_loops": (self._inner_loop,) * 3 * bool(depth),
            "local_arrays": (self._local_array,) * 3,
            "complex": (self._complex,) * 3,
            "switch": (self._switch,) * 3 * bool(depth),
            "memory_calls": (self._memory_call,) * 3,
        }
        make = self.draw.choice([one for name, found in kinds.items() if name in ("", *self.features) for one in found])
        return make(depth - 1) if make in (self._branch, self._inner_loop, self._switch) else make()

    def _stored(self, array):
        kind, values = self.values.elements[array], self.values
        if kind in REALS:
            return f"{self.draw.choice(('=', '=', '+=', '*='))} {values.real(2)};"
        return f"= {values.integer(2)}{' % 31' * (kind in ('int', 'long'))};"

    def _store(self):
        array, values = self.draw.choice(self.outputs), self.values
        is_own = self.is_threaded or self.draw.random() < 0.6
        return f"{values.own_element(array) if is_own else values.element(array)} {self._stored(array)}"

    def _assignment(self):
        draw, values = self.draw, self.values
        own = [name for name in values.reals + values.integers if name[0] == "t"]
        if (name := draw.choice(own)) in values.integers:
            return f"{name} = {values.integer(2)} % 31;"
        return f"{name} {draw.choice(('=', '+=', '-=', '*='))} {values.real(2)};"

    def _branch(self, depth):
        draw, test = self.draw, self.values.condition(1)
        if draw.random() < 0.25:
            return f"if {test} {{ {self._block(0) * (draw.random() < 0.5)} continue; }}"
        otherwise = f" else {{ {self._block(depth)} }}" if draw.random() < 0.5 else ""
        return f"if {test} {{ {self._block(depth)} }}{otherwise}"

    def _switch(self, depth):
        draw, values = self.draw, self.values
        subject = draw.choice(("m", "flag", f"{values.integer(1)} & 3"))
        labels = draw.sample(("case 0:", "case 1:", "case 2: case 7:", "default:"), draw.randint(1, 4))
        cases = (f"{label} {{ {self._block(depth)} }} {'break;' * (draw.random() < 0.8)}" for label in labels)
        return f"switch ({subject}) {{ {' '.join(cases)} }}"

    def _sum(self):
        draw, values = self.draw, self.values
        if self.is_threaded or draw.random() < 0.35:
            op = draw.choice("++^|")
            return f"{self.variable(draw.choice(('long', 'unsigned')), 0, op)} {op}= {values.integer(2)};"
        return f"{self.variable(draw.choice((self.real, 'double')), 1)} {draw.choice('+++-*')}= {values.real(2)};"

    def _extreme(self):
        draw, values, value = self.draw, self.values, self.name("x")
        op, start, reduction = draw.choice((("<", "0.5", "min"), (">", "0.0", "max"), ("<=", "9", "min")))
        # Threads combine their results in any order, which shows between zeros of two signs.
        term = f"fabs({values.real(1)})" if self.is_threaded else values.real(1)
        best = self.variable(self.real, start, reduction)
        forms = [f"if ({value} {op} {best}) {best} = {value};", f"{best} = {value} {op} {best} ? {value} : {best};"]
        if not self.is_threaded:
            forms += [f"if ({value} {op} {best}) {best} = {value}, {self.variable('long', -1)} = i;"] * 2
            forms += [f"{best} = {best} {op} {value} ? {best} : {value};"]
        return f"{{ {self.real} {value} = {term}; {draw.choice(forms)} }}"

    def _recurrence(self):
        draw, values = self.draw, self.values
        if draw.random() < 0.15 and (array := values.array(is_real=False)):
            phase = self.variable("unsigned", 3)
            values.integers.append(f"(int)({phase} & 15)")
            return f"{phase} += {values.at(array, '0', Reach())};"
        if draw.random() < 0.3:
            state = self.variable("unsigned", 7)
            values.integers.append(f"(int)({state} >> 27)")
            return f"{state} = {state} * 1664525u + {draw.choice(('1013904223u', values.integer(0)))};"
        values.reals.append(name := self.variable(self.real, "0.25"))
        return f"{name} = {draw.choice((f'{name} + 0.1f', f'{name} * 0.5f + {values.datum()}', values.real(1)))};"

    def _last_value(self):
        if self.draw.random() < 0.4:
            return f"{self.variable('int', 0)} = {self.values.integer(1)};"
        return f"{self.variable(self.real, 0)} = {self.values.real(1)};"

    def _compaction(self):
        values, array = self.values, self.draw.choice(self.outputs)
        values.reaches[array].add(Reach(2, 2))
        count, test = self.variable(self.draw.choice(("int", "long")), 0), values.condition(1)
        return f"if {test} {{ {array}[{count}] {self._stored(array)} {count}++; }}"

    def _exit(self):
        draw, values = self.draw, self.values
        rare = draw.choice((f"{values.real(1)} > 0.97f", f"{values.integer(1)} == 29", f"{values.datum()} < -0.99f"))
        if draw.random() < 0.2:
            return f"if ({values.integer(1)} > 50000) abort();"
        return f"if ({rare}) {{ keep_integer(i); {draw.choice(('break', 'break', 'return', 'goto out'))}; }}"

    def _inner_loop(self, depth):
        draw, values, k = self.draw, self.values, self.name("k")
        start = f"({values.integer(1)} & 7)"
        head, end, reach = draw.choice(
            (
                (f"for (int {k} = 0; {k} < m; {k}++)", "", Reach(by_inner=1)),
                (f"for (int {k} = 0; {k} < m; {k}++)", "", Reach(by_inner=1)),
                (f"for (int {k} = 0; {k} < 3; {k}++)", "", Reach(0, 2)),
                (f"for (int {k} = 1; {k} < m; {k} *= 2)", "", Reach(by_inner=1)),
                (f"for (int {k} = {start}; {k} < ({values.integer(1)} & 15); {k}++)", "", Reach(0, 14)),
                (f"for (int {k} = 0; {k} < 20 && {values.condition(0)}; {k}++)", "", Reach(0, 19)),
                (f"int {k} = 0; do", f"while (++{k} < 9 && {values.condition(0)});", Reach(0, 8)),
            )
        )
        self.depth += 1
        with self._scope():
            values.counters.append((k, reach))
            leaving = f"if {values.condition(0)} break;" * (draw.random() < 0.3)
            body = f"{self._assignment()} {leaving} {self._block(depth) * (draw.random() < 0.5)}"
        self.depth -= 1
        return f"{{ {head} {{ {body} }} {end} }}"

    def _local_array(self):
        values, name = self.values, self.name("d")
        source, target = values.array(is_real=True), self.outputs[0]
        values.reaches[source].add(Reach(3, 2))
        filled = f"for (int c = 0; c < 3; c++) {name}[c] = {source}[3 * i + c] - {values.datum()};"
        used = f"{values.own_element(target)} = {name}[0] * {name}[2] + {name}[1];"
        return f"{{ {self.real} {name}[3]; {filled} {used} }}"

    def _complex(self):
        """gcc 12 fuses a product in spite of -ffp-contract=off if it stores both parts, so only one is used."""
        draw, values, name = self.draw, self.values, self.name("z")
        values.reaches["a1"].add(Reach(2, 1))
        loaded, kind = f"(({self.real} _Complex *)a1)[i]", f"{self.real} _Complex"
        steps = (f"{name} * {loaded}", f"{name} * {name}", f"{values.datum()} - {name}", f"-{name} / {values.datum()}")
        updates = "".join(f"{name} = {step}; " for step in draw.sample(steps, 2))
        used = f"{values.own_element(self.outputs[0])} = {draw.choice(('__real__', '__imag__'))} {name};"
        return f"{{ {kind} {name} = {loaded} + {values.datum()}; {updates}{used} }}"

    def _memory_call(self):
        values, name = self.values, self.name("d")
        source, target = "a1", self.outputs[0]
        values.reaches[source].add(Reach(2, 1))
        first = values.own_element(target)
        if self.draw.random() < 0.3:
            return f"memset(&{first}, 0, sizeof *{target});"
        copied = f"memcpy({name}, {source} + 2 * i, sizeof {name});"
        return f"{{ {self.real} {name}[2]; {copied} {first} = {name}[0] - {name}[1]; }}"
