"""These helpers show what the front end makes of C, and run it."""

import re
import shutil
import subprocess

import pytest

from pace.cfront.skim import skim
from pace.cfront.unit import TranslationUnit
from pace.ir import expr as e
from pace.ir import source as s
from pace.ir.types import INT, ArrayOf, Float, Int, Pointer, Record, Symbol
from pace.toolchain.target import Target

CLANG = "clang-19" if shutil.which("clang-19") else "clang"
COMPILERS = [
    pytest.param(name, marks=pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not installed"))
    for name in ("gcc", CLANG)
]


def unit_of(text, **target):
    return TranslationUnit(text, skim(text), Target(**target))


def lower(text, name="f", **target):
    return unit_of(text, **target).function(name)


def preprocess(compiler, text, *flags):
    command = [compiler, "-O2", "-E", *flags, "-xc", "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout.decode("latin-1")


def run(compiler, text, folder, *flags):
    (folder / "program.i").write_bytes(text.encode("latin-1"))
    built = subprocess.run([compiler, "-w", *flags, "program.i", "-lm"], cwd=folder, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return subprocess.run([folder / "a.out"], capture_output=True, check=True, timeout=5).stdout.decode()


def statements(block, kind=object):
    found = []
    for statement in block:
        found += [statement] if isinstance(statement, kind) else []
        match statement:
            case s.If(_, then, otherwise):
                found += statements(then + otherwise, kind)
            case s.Loop(start, test, _, body, step):
                found += statements(start + test + body + step, kind)
            case s.Foreign(blocks=blocks):
                found += statements(sum(blocks, ()), kind)
    return found


def reprinted(text, **target):
    """Returns the text with each fully modelled body printed from its IR, and the names of those functions."""
    unit = unit_of(text, **target)
    names = []
    for definition in reversed(skim(text).functions):
        try:
            function = None if definition.in_system_header else unit.function(definition.name)
        except s.Declined:
            continue
        if function and not statements(function.body, s.Foreign) and '"' not in _code(text, definition):
            names.append(definition.name)
            text = text[: definition.body] + Printer(function).body() + text[definition.end :]
    return text, names


def _code(text, definition):
    """Returns a body without line markers, so that a quote shows a string, whose text the IR does not keep."""
    return re.sub('#.*|""', "", text[definition.body : definition.end])


def spell(kind):
    return "char *" if isinstance(kind, Pointer) else kind.name


class Printer:
    """The printer leaves nothing to C's rules: every pointer is a `char *`, and every operator's types are checked."""

    def __init__(self, function):
        self.function = function
        self.locals = {statement.symbol for statement in statements(function.body, s.Declare)}
        self.loops = []
        self.labels = 0

    def body(self):
        copies = "".join(f"{spell(p.type)} v{p.serial} = ({spell(p.type)}){p.name};" for p in self.function.parameters)
        return "{" + copies + self.block(self.function.body) + "}"

    def size(self, kind):
        match kind:
            case ArrayOf(element, extent):
                return f"({f'v{extent.serial}' if isinstance(extent, Symbol) else extent} * {self.size(element)})"
            case Record(_, size):
                return f"{size}L"
            case Pointer():
                return "(long)sizeof(char *)"
        return f"{kind.bits // 8}L"

    def block(self, block):
        return "".join(self.statement(statement) + "\n" for statement in block)

    def statement(self, statement):
        match statement:
            case s.Declare(symbol) if isinstance(symbol.type, ArrayOf | Record):
                return f"_Alignas(16) char v{symbol.serial}[{self.size(symbol.type)}];"
            case s.Declare(symbol):
                return f"{spell(symbol.type)} v{symbol.serial};"
            case s.Store(target, value):
                assert target.type == value.type
                return f"{self.expr(target)} = {self.expr(value)};"
            case s.Invoke(result, callee, arguments):
                passed = ", ".join("(void *)" * isinstance(a.type, Pointer) + self.expr(a) for a in arguments)
                return (f"v{result.serial} = ({spell(result.type)})" if result else "") + f"{callee}({passed});"
            case s.If(condition, then, otherwise):
                return f"if ({self.expr(condition)}) {{{self.block(then)}}} else {{{self.block(otherwise)}}}"
            case s.Loop(start, test, condition, body, step):
                self.labels += 1
                self.loops.append(self.labels)
                inside = f"{self.block(test)} if (!{self.expr(condition)}) break; {{{self.block(body)}}}"
                return f"{self.block(start)} for (;;) {{{inside} next{self.loops.pop()}:; {self.block(step)}}}"
            case s.Jump("continue"):
                return f"goto next{self.loops[-1]};"
            case s.Jump(keyword, None):
                return f"{keyword};"
        assert statement.value.type == self.function.result
        return f"return {'(void *)' * isinstance(statement.value.type, Pointer)}{self.expr(statement.value)};"

    def expr(self, node):
        assert isinstance(node.type, Int | Float | Pointer)
        match node:
            case e.Var(symbol):
                return f"v{symbol.serial}"
            case e.Load(address, kind):
                assert address.type == Pointer(kind)
                return f"(*({spell(kind)} *){self.expr(address)})"
        return f"(({spell(node.type)})({self.value(node)}))"

    def value(self, node):
        match node:
            case e.Const(int(value), kind):
                assert kind.lowest <= value <= kind.highest
                return f"{value % 2**64}ULL"
            case e.Const(text):
                return text
            case e.AddressOf(symbol):
                return f"&v{symbol.serial}" if symbol in self.locals else f"&{self.function.spellings[symbol]}"
            case e.Offset(pointer, index, kind):
                assert pointer.type == kind and isinstance(index.type, Int)
                return f"{self.expr(pointer)} + (long){self.expr(index)} * {self.size(kind.target)}"
            case e.Member(pointer, _, offset):
                return f"{self.expr(pointer)} + {offset}"
            case e.Cast(operand):
                return self.expr(operand)
            case e.Unary(op, operand, kind):
                assert op not in "-~" or (operand.type == kind and kind.bits >= 32)
                return f"{op} {self.expr(operand)}"
            case e.Select(condition, then, otherwise, kind):
                assert then.type == otherwise.type == kind
                return f"{self.expr(condition)} ? {self.expr(then)} : {self.expr(otherwise)}"
            case e.Call(name, arguments, kind):
                assert all(argument.type == kind for argument in arguments)
                return f"{name}({', '.join(map(self.expr, arguments))})"
            case e.Binary("-", left, right) if isinstance(left.type, Pointer):
                return f"({self.expr(left)} - {self.expr(right)}) / {self.size(left.type.target)}"
        if node.op not in ("&&", "||", "<<", ">>") and "_Complex" not in spell(node.left.type) + spell(node.right.type):
            assert node.left.type == node.right.type
            assert node.type == (INT if node.op in e.COMPARISONS else node.left.type)
        return f"{self.expr(node.left)} {node.op} {self.expr(node.right)}"
