"""This module lowers statements. It finds them in the tokens, which gives exact spans and confines a failure."""

from pace.cfront import openmp, switches
from pace.cfront.aggregates import copy, fresh_object
from pace.cfront.arithmetic import constant, convert, scalar
from pace.cfront.calls import NOTHING
from pace.cfront.context import Context
from pace.cfront.declarations import Declarations, foreign, may_jump, or_foreign
from pace.cfront.expressions import Expressions
from pace.cfront.filescope import FileScope
from pace.cfront.initializers import initialize
from pace.cfront.limits import MAX_NESTING
from pace.cfront.parser import COMPOUND_LITERAL, STATEMENT_EXPRESSION, Unsupported
from pace.cfront.scope import Variable
from pace.cfront.tokens import SPECIFIERS, is_name
from pace.cfront.typer import opaque_for
from pace.ir.expr import Const, Expr, Load, Var
from pace.ir.reasons import Construct, Why
from pace.ir.source import Block, Declined, Foreign, If, Jump, Loop, Span, Statement
from pace.ir.types import INT, VOID, ArrayOf, Pointer, Record, Symbol, Type, Void
from pace.support.records import replace

_NOT_IN_EXPRESSIONS = frozenset({"goto", "return", "break", "continue", "case", "for", "while", "__label__"})


class Statements:
    """This class lowers the statements of one function.

    Most methods take the index of a statement's first token, and return the index after its last.
    """

    def __init__(self, context: Context, file: FileScope) -> None:
        self._context = context
        self._tokens = context.tokens
        self._words = context.tokens.words
        self._expressions = Expressions(
            context, {STATEMENT_EXPRESSION: self._statement_expression, COMPOUND_LITERAL: self._compound_literal}
        )
        self.declarations = Declarations(self._expressions, file)
        self.result: Type = VOID
        #: A struct is returned in this object.
        self._destination: Load | None = None
        self._depth = 0
        #: These are the keywords of the loops and switches around the current statement.
        self._enclosing: list[str] = []
        #: This is the token after the last loop, if that was an item of a compound statement.
        self._after_loop = -1

    def returning(self, kind: Type) -> list[Symbol]:
        """Sets the type of the result, and returns the parameter through which a struct is returned, if one is."""
        if not isinstance(kind, Record) or not kind.size:
            self.result = kind
            return []
        pointer = Symbol("result", Pointer(kind))
        self._destination = Load(Var(pointer), kind)
        self._context.local_addresses.add(Var(pointer))
        return [pointer]

    def items(self, brace: int, stop: int | None = None) -> int:
        """Lowers the items of a compound statement in the current scope, up to the token `stop`."""
        close = self._tokens.partner[brace]
        index = brace + 1
        while index < (close if stop is None else stop):
            index = self._item(index, close)
        self._clean_up()
        return close + 1

    def _clean_up(self) -> None:
        context = self._context
        for entity in context.scope.names.values():
            if isinstance(entity, Variable) and entity.symbol.type == opaque_for("cleanup"):
                context.block.append(Foreign(opaque_for("cleanup").cause, frozenset({entity.symbol}), context.location))

    def _item(self, index: int, scope_end: int) -> int:
        context = self._context
        first = self._past_pragmas(index)
        if self._declares(first) and self._enabled_directive(index, first) is None:
            end = self._semicolon(first)
            context.location = context.locate(first)
            self.declarations.declaration(range(first, end), scope_end)
            return end + 1
        if (after := self._label(first)) and self._enabled_directive(index, first) is None:
            return after
        follows, length = self._after_loop == index, len(context.block)
        end = self._statement(index)
        if self._words[first] in ("for", "while") and len(context.block) == length + 1:
            loop = context.block[-1]
            if isinstance(loop, Loop):
                context.block[-1] = replace(loop, follows_loop=follows)
                self._after_loop = end
        return end

    def _past_pragmas(self, index: int) -> int:
        while self._words[index][:1] == "#":
            index += 1
        return index

    def _enabled_directive(self, start: int, end: int) -> tuple[int, openmp.Directive] | None:
        target = self._context.environment.target
        return next(((at, one) for at in range(start, end) if (one := openmp.directive(self._words[at], target))), None)

    def _declares(self, index: int) -> bool:
        if self._words[index] == "__asm":
            return False
        index = self._tokens.after_annotations(index)
        word, following = self._words[index : index + 2]
        if is_name(word):
            return following != ":" and (is_name(following) or self._context.scope.is_type(word))
        return word in SPECIFIERS

    def _semicolon(self, index: int) -> int:
        end = self._tokens.find((";", "}"), index, self._tokens.count)
        return self._expect(";", end)

    def _expect(self, word: str, index: int) -> int:
        if self._words[index] != word:
            raise Declined(Why.EXPECTED_TOKEN(word), self._context.locate(index))
        return index

    def _parenthesized(self, index: int) -> range:
        return range(self._expect("(", index) + 1, self._tokens.partner[index])

    def _label_end(self, index: int) -> int | None:
        word = self._words[index]
        if word == "case":
            pending = 1
            for at in self._tokens.level(index, self._tokens.count):
                pending += {"?": 1, ":": -1}.get(self._words[at], 0)
                if not pending:
                    return at + 1
        return index + 2 if self._words[index + 1] == ":" and (word == "default" or is_name(word)) else None

    def _label(self, index: int) -> int | None:
        if after := self._label_end(index):
            words, location = self._context.kept(self._words[index:after]), self._context.locate(index)
            self._context.block.append(Foreign(Construct.LABEL(), frozenset(), location, jumps=True, words=words))
        return after

    def _block(self, index: int, keyword: str = "") -> tuple[Block, int]:
        """Lowers a statement to a block of its own. `keyword` names the loop or switch whose body it is."""
        self._enclosing += [keyword] if keyword else []
        try:
            with self._context.separate_block() as block, self._context.nested():
                end = self._statement(index)
        finally:
            del self._enclosing[len(self._enclosing) - bool(keyword) :]
        return tuple(block), end

    def _statement(self, index: int) -> int:
        self._depth += 1
        try:
            if self._depth > MAX_NESTING:
                raise Declined(Why.DEEP_STATEMENTS(MAX_NESTING), self._context.locate(index))
            first = self._past_pragmas(index)
            start = next((at for at in range(index, first) if openmp.is_hint(self._words[at])), first)
            if enabled := self._enabled_directive(index, first):
                return self._directed(*enabled, start)
            return self._plain(first, start)
        finally:
            self._depth -= 1

    def _plain(self, index: int, start: int) -> int:
        """Lowers a statement without a directive. `start` is the first of the hints before it."""
        context, word = self._context, self._words[index]
        context.location = context.locate(index)
        if word == "{":
            with context.nested():
                return self.items(index)
        if word in ("for", "while"):
            return self._loop(index, start, None)
        if word == "do":
            return self._do(index, start)
        if word in ("if", "switch"):
            return (self._if if word == "if" else self._switch)(index)
        if word == "}":
            return index
        if labelled := self._label(index):
            return self._statement(labelled)
        if word != "__asm" and (after := self._tokens.after_annotations(index)) > index:
            if "omp" in self._words[index:after] or self._words[after] in ("for", "while"):
                raise Declined(Why.STATEMENT_ATTRIBUTE(), context.location)
            return self._statement(after)
        end = self._semicolon(index)
        where = range(index, end)
        if word == "return":
            self._return(where[1:])
        elif word in ("break", "continue"):
            owners = [keyword for keyword in self._enclosing if word == "break" or keyword != "switch"]
            counted = owners[-1:] in (["for"], ["while"], ["do"])
            jump = Jump(word, None, context.location)
            context.block.append(jump if counted else foreign(context, Construct.OTHER_JUMP(word), where))
        elif word in ("goto", "__asm"):
            context.block.append(foreign(context, Construct.GOTO() if word == "goto" else Construct.ASSEMBLY(), where))
        elif word not in ("_Static_assert", "__label__"):
            self._effect(where)
        return end + 1

    def _effect(self, where: range) -> None:
        if where:
            self._context.location = self._context.locate(where.start)
            with or_foreign(self._context, where):
                self._expressions.effect(self._expressions.parse(where))

    def _value(self, where: range, kind: Type | None = None) -> Expr:
        """Lowers a full expression. If it is not modelled, a temporary that `Foreign` code sets stands for it."""
        context = self._context
        with or_foreign(context, where):
            value = scalar(self._expressions.value(self._expressions.parse(where)))
            return value if kind is None else convert(value, kind)
        code = context.block.pop()
        assert isinstance(code, Foreign)
        unknown = context.temporary(kind or INT)
        context.block.append(replace(code, mentions=code.mentions | {unknown.symbol}))
        return unknown

    def _return(self, where: range) -> None:
        location, value = self._context.location, None
        if where and self._destination:
            with or_foreign(self._context, where):
                copy(self._context, self._destination, self._expressions.operand(self._expressions.parse(where)))
        elif where and not isinstance(self.result, Void):
            value = self._value(where, self.result)
        else:
            self._effect(where)
        self._context.block.append(Jump("return", value, location))

    def _if(self, index: int) -> int:
        context, location = self._context, self._context.location
        with context.nested():
            where = self._parenthesized(index + 1)
            condition = self._value(where)
            then, end = self._block(where.stop + 1)
            otherwise: Block = ()
            if self._words[after := self._past_pragmas(end)] == "else":
                otherwise, end = self._block(after + 1)
        context.block.append(If(condition, then, otherwise, location))
        return end

    def _loop(self, index: int, first: int, directive: openmp.Directive | None) -> int:
        context, tokens, keyword = self._context, self._tokens, self._words[index]
        location = context.location = context.locate(index)
        head = self._parenthesized(index + 1)
        clauses = tokens.split(";", head.start, head.stop) if keyword == "for" else [range(0), head, range(0)]
        if len(clauses) != 3:
            raise Declined(Why.MALFORMED_FOR(), location)
        self.declarations.note_scope(tokens.spans[first][0])
        with context.nested():
            with context.separate_block() as start:
                parallel = directive and openmp.loop_directive(directive, tokens.spelled(head), self._expressions)
                if clauses[0] and self._declares(clauses[0].start):
                    self.declarations.declaration(clauses[0], self._end_bound(head.stop + 1))
                else:
                    self._effect(clauses[0])
            with context.separate_block() as test:
                context.location = context.locate(clauses[1].start)
                condition = self._value(clauses[1]) if clauses[1] else Const(1, INT)
            with context.separate_block() as step:
                self._effect(clauses[2])
            body, end = self._block(head.stop + 1, keyword)
            span = Span(tokens.spans[first][0], tokens.spans[end - 1][1])
            lead = Span(tokens.spans[index][0], tokens.spans[clauses[0].stop if keyword == "for" else index][1])
            loop = Loop(tuple(start), tuple(test), condition, body, tuple(step), location, span, openmp=parallel)
            context.block.append(replace(loop, keyword=keyword, head=lead))
            self._clean_up()
        return end

    def _end_bound(self, index: int) -> int:
        """Returns a token at or after the end of the statement that starts here."""
        words, tokens = self._words, self._tokens
        while words[index := self._past_pragmas(index)] in ("for", "while"):
            index = tokens.after(index + 1)
        if words[index] == "{":
            return tokens.after(index)
        simple = words[index] not in ("if", "do", "switch", "[", "__attribute") and not self._label_end(index)
        return tokens.find((";",), index, tokens.count) if simple else tokens.count

    def _do(self, index: int, first: int) -> int:
        context, location = self._context, self._context.location
        self.declarations.note_scope(self._tokens.spans[first][0])
        body, end = self._block(index + 1, "do")
        where = self._parenthesized(self._expect("while", self._past_pragmas(end)) + 1)
        with context.separate_block() as test, context.nested():
            context.location = context.locate(where.start)
            condition = self._value(where)
        inside = self._words[index:end]
        if constant(condition) == 0 and not test and "break" not in inside and "continue" not in inside:
            context.block += body
        else:
            span = Span(self._tokens.spans[first][0], self._tokens.spans[self._expect(";", where.stop + 1)][1])
            step = (*test, If(condition, (), (Jump("break", None, context.location),), context.location))
            head = Span(*self._tokens.spans[index])
            context.block.append(Loop((), (), Const(1, INT), body, step, location, span, keyword="do", head=head))
        return self._expect(";", where.stop + 1) + 1

    def _switch(self, index: int) -> int:
        """Lowers a switch to branches or, if it is not that plain, to `Foreign` code with a block for each section."""
        context, words = self._context, self._words
        where = self._parenthesized(index + 1)
        code = foreign(context, Construct.SWITCH(), where)
        index = where.stop + 1
        if words[index] != "{":
            body, end = self._block(index, "switch")
            context.block.append(replace(code, blocks=(body,), jumps=True))
            return end
        close, index = self._tokens.partner[index], index + 1
        sections, declares = [switches.Section([], [])], False
        self._enclosing.append("switch")
        try:
            with context.nested():
                with context.separate_block() as start:
                    subject = self._value(where)
                while index < close:
                    if words[index] in ("case", "default") and (after := self._label_end(index)):
                        sections += [switches.Section([], [])] * bool(sections[-1].body)
                        sections[-1].labels.append(range(index + 1, after - 1))
                        index = after
                    else:
                        declares |= self._declares(self._past_pragmas(index))
                        with context.separate_block() as item:
                            index = self._item(index, close)
                        sections[-1].body.extend(item)
                if context.environment.details:
                    context.block += start
                    if switches.as_gotos(self._expressions, subject, sections, code.location):
                        return close + 1
                is_plain = not declares and not any(isinstance(one, Foreign) for one in start)
                branches = is_plain and switches.as_branches(self._expressions, subject, sections, code.location)
        finally:
            self._enclosing.pop()
        blocks = tuple(filter(None, map(switches.without_break, sections)))
        code = replace(code, blocks=blocks, jumps=code.jumps or _jumps(blocks))
        context.block += (*start, *branches) if branches else (code,)
        return close + 1

    def _directed(self, index: int, directive: openmp.Directive, start: int) -> int:
        context = self._context
        location = context.locate(index)
        named = context.mentions(directive.tokens.words)
        if directive.kind == "standalone":
            context.block.append(Foreign(directive.cause, named, location, jumps="cancel" in directive.construct))
            return index + 1
        first = self._past_pragmas(index)
        if (
            directive.kind == "loop"
            and self._words[first] == "for"
            and self._enabled_directive(index + 1, first) is None
        ):
            return self._loop(first, start, directive)
        body, end = self._block(index + 1)
        words = self._words[index + 1 : end]
        # A pragma inside may name variables too.
        inner = [
            one for word in words if word[0] == "#" and (one := openmp.directive(word, context.environment.target))
        ]
        mentions = named.union(context.mentions(words), *(context.mentions(one.tokens.words) for one in inner))
        if directive.kind == "region":
            private = directive.listed("private")
            mentions -= context.mentions([name for name in private if directive.tokens.words.count(name) == 1])
            context.block.append(Foreign(directive.cause, mentions, location, (body,), _jumps((body,))))
        else:
            context.block.append(Foreign(directive.cause, mentions, location, (), may_jump(words), context.kept(words)))
        return end

    def _compound_literal(self, parenthesis: int) -> Expr:
        context, tokens = self._context, self._tokens
        brace = tokens.after(parenthesis)
        name = context.environment.parser.type_name(tokens, range(parenthesis, brace), context.scope.is_type)
        kind = self._expressions.typer.declared(name)
        if isinstance(kind, Record):
            kind = Record(kind.tag, context.environment.layouts.of(kind).size)
        elif not (isinstance(kind, ArrayOf) and context.environment.details):
            raise Unsupported(Construct.NON_STRUCT_LITERAL())
        made = fresh_object(context, kind, "literal")
        initialize(self._expressions, made, range(brace, tokens.after(brace)))
        return made

    def _statement_expression(self, brace: int) -> Expr:
        context, tokens = self._context, self._tokens
        close = tokens.partner[brace]
        inside = self._words[brace + 1 : close]
        if not _NOT_IN_EXPRESSIONS.isdisjoint(inside) or any(word[0] == "#" for word in inside):
            raise Unsupported(Construct.JUMP_IN_EXPRESSION())
        location, index = context.location, brace + 1
        value: Expr = NOTHING
        with context.nested():
            while index < close:
                if self._label_end(index):
                    raise Unsupported(Construct.LABEL_IN_EXPRESSION())
                word = self._words[index]
                simple = word not in ("if", "switch", "{", ";", "__asm") and not self._declares(index)
                if simple and tokens.find((";",), index, close) == close - 1:
                    value = self._expressions.value(self._expressions.parse(range(index, close - 1)))
                    value = value if value is NOTHING else context.hold(value)
                    break
                index = self._item(index, close)
            self._clean_up()
        context.location = location
        return value


def _jumps(blocks: tuple[Block, ...]) -> bool:
    """Returns whether control may enter or leave these blocks other than at their ends."""
    return any(_leaves(statement, False) for block in blocks for statement in block)


def _leaves(statement: Statement, in_loop: bool) -> bool:
    match statement:
        case Jump(keyword):
            return keyword == "return" or not in_loop
        case Foreign():
            return statement.jumps
        case If(_, then, otherwise):
            return any(_leaves(inner, in_loop) for inner in then + otherwise)
        case Loop(start, test, _, body, step):
            return any(_leaves(inner, True) for inner in start + test + body + step)
    return False
