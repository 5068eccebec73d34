"""This module is the entry point of the front end, which lowers the functions of a preprocessed file to the IR."""

import re
from collections import Counter
from functools import cached_property
from itertools import count

from pycparser import c_ast  # type: ignore[import-untyped, unused-ignore]

from pace.cfront import limits
from pace.cfront.context import Context, Details
from pace.cfront.declarations import static_initializer
from pace.cfront.expressions import Expressions
from pace.cfront.filescope import FileScope
from pace.cfront.lexicon import LETTER
from pace.cfront.lines import LineMap
from pace.cfront.openmp import has_default_none
from pace.cfront.parser import Node, Unsupported
from pace.cfront.scope import Callee, Entity, Scope
from pace.cfront.skim import Definition, Outline
from pace.cfront.statements import Statements
from pace.cfront.tokens import Tokens, is_name
from pace.cfront.typer import LINKAGE
from pace.ir.reasons import Construct, Why
from pace.ir.source import Block, Declined, Function, Location, Statement
from pace.ir.types import Symbol, Type
from pace.toolchain.target import Target

_RETURNS_TWICE = re.compile(r"_*(builtin_)?(setjmp|sigsetjmp|setjmp_syscall|savectx|vfork|getcontext)")


class TranslationUnit:
    """A translation unit is a preprocessed file whose functions are lowered one at a time, on demand."""

    def __init__(self, text: str, outline: Outline, target: Target, details: Details | None = None) -> None:
        self._details = details
        self._text = text
        self._outline = outline
        self._target = target
        self._definitions = {definition.name: definition for definition in outline.functions}
        self._functions: dict[str, Function | Declined] = {}
        self._files: dict[str, str] = {}

    @cached_property
    def prefix(self) -> str:
        """Returns a prefix for generated names that occurs nowhere in the text."""
        taken = set(re.findall(r"pace\d*_", self._text))
        return next(prefix for number in count() if (prefix := f"pace{number or ''}_") not in taken)

    @cached_property
    def _lines(self) -> LineMap:
        return LineMap(self._text)

    @cached_property
    def _file(self) -> FileScope:
        return FileScope(self._text, self._outline, self._target, self.locate, self._details)

    @cached_property
    def _call_counts(self) -> Counter[str]:
        """Counts how often each name stands before a parenthesis."""
        # Backwards, the pattern starts with a literal, which lets `re` skip ahead quickly.
        return Counter(name[::-1] for name in re.findall(rf"\(\s*({LETTER}+)", self._text[::-1], re.ASCII))

    def locate(self, offset: int) -> Location:
        position = self._lines.position(offset)
        if position.spelling not in self._files:
            self._files[position.spelling] = position.file
        return Location(self._files[position.spelling], position.line, position.column)

    def entity(self, name: str) -> Entity | None:
        """Returns what the name means at file scope."""
        with limits.headroom():
            return self._file.lookup(name)

    def size(self, kind: Type) -> int | None:
        """Returns the size of a type in bytes, if that is constant and certain."""
        measures = self._file.environment.layouts.measure(kind)
        return measures[0] if measures else None

    def initializer(self, symbol: Symbol) -> Block:
        """Returns the stores of a file-scope variable's initializer."""
        file, block = self._file, list[Statement]()
        for _, _, tokens, _ in file.declarations(symbol.name):
            expressions = Expressions(Context(file.environment, tokens, file))
            for node in file.environment.parser.declaration(tokens, range(tokens.count - 1), file.is_type):
                block += static_initializer(expressions, node, symbol) if node.name == symbol.name else ()
        return tuple(block)

    def function(self, name: str) -> Function | None:
        """Returns the lowered function, or None if the file lacks it. Raises `Declined` if it must be left alone."""
        definition = self._definitions.get(name)
        if definition is None:
            return None
        if name not in self._functions:
            try:
                with limits.headroom():
                    self._functions[name] = self._lower(definition)
            except Declined as declined:
                self._functions[name] = declined.with_traceback(None)
            except RecursionError:
                # No count of one function's tokens bounds a chain of typedefs that each name the one before.
                self._functions[name] = Declined(Why.DEEP_DECLARATIONS(), self.locate(definition.start))
        result = self._functions[name]
        if isinstance(result, Declined):
            raise Declined(result.cause, result.location)
        return result

    def _lower(self, definition: Definition) -> Function:
        file, name = self._file, definition.name
        tokens = self._tokens(definition)
        brace = tokens.partner[tokens.count - 1]
        declarations, order = self._head(tokens, brace, definition)
        callee = file.lookup(name)
        context = Context(file.environment, tokens, Scope(file), name)
        location = context.location = context.locate(tokens.words.index(name))
        if not isinstance(callee, Callee):
            raise Declined(Why.UNPARSED_PROTOTYPE(), location)
        final = self._check_linkage(definition, callee, location)
        statements = Statements(context, file)
        parameters = statements.returning(file.environment.layouts.complete(callee.signature.result))
        destination = parameters[0] if parameters else None
        arriving = [statements.declarations.parameter(node, range(brace)) for node in declarations]
        parameters += [symbol for place in order for symbol in arriving[place]]
        statements.items(brace)
        return Function(
            name,
            tuple(parameters),
            statements.result,
            tuple(context.block),
            location,
            definition.start,
            final,
            statements.declarations.spellings(),
            statements.declarations.visible,
            statements.declarations.objects(definition.start),
            statements.declarations.privatized(),
            destination,
            has_default_none(tokens.words, self._target),
            self._may_be_inlined(name),
        )

    def _may_be_inlined(self, name: str) -> bool:
        """Computes `Function.may_be_inlined`. A static function with one call is inlined whatever its size."""
        declarations = self._file.declarations(name)
        words = {word.strip("_") for declaration in declarations for word in declaration.tokens.words}
        calls = self._call_counts[name] - len(declarations)
        return calls > ("static" in words) and words.isdisjoint(("noinline", "noipa", "always_inline"))

    def _tokens(self, definition: Definition) -> Tokens:
        """Returns the function's tokens, once they have passed the checks that need no parsing."""
        location = self.locate(definition.start)
        if definition.end - definition.start > limits.MAX_CHARACTERS:
            raise Declined(Why.TOO_MANY_CHARACTERS(limits.MAX_CHARACTERS), location)
        tokens = Tokens(self._text, definition.start, definition.end, self._target)
        words = tokens.words
        if tokens.count > limits.MAX_TOKENS:
            raise Declined(Why.TOO_MANY_TOKENS(limits.MAX_TOKENS), location)
        if exceeded := limits.exceeded_limit(tokens, range(tokens.count)):
            raise Declined(exceeded[0], self.locate(tokens.spans[exceeded[1]][0]))
        brace = tokens.partner.get(tokens.count - 1, 0)
        pairs = (words[first] + words[last] for first, last in tokens.partner.items() if first <= last)
        if tokens.spans[brace][0] != definition.body or not {"()", "[]", "{}"}.issuperset(pairs):
            raise Declined(Why.UNMATCHED_BRACKETS(), location)
        for index in range(brace, tokens.count):
            word = words[index]
            if _RETURNS_TWICE.fullmatch(word):
                raise Declined(Why.CALLS_SETJMP(word), self.locate(tokens.spans[index][0]))
            if word == "(" and words[tokens.after(index)] == "{" and is_name(words[index - 1]):
                raise Declined(Why.NESTED_FUNCTION(), self.locate(tokens.spans[index - 1][0]))
        return tokens

    def _head(self, tokens: Tokens, brace: int, definition: Definition) -> tuple[list[Node], list[int]]:
        """Returns the declarations of the parameters, and their indices in the order of the arguments."""
        location, listed = self.locate(definition.start), tokens.identifier_list(brace)
        parts = [range(listed.stop + 1), *tokens.split(";", listed.stop + 1, brace)[:-1]] if listed else [range(brace)]
        try:
            nodes, *later = (self._file.environment.parser.declaration(tokens, p, self._file.is_type) for p in parts)
        except Unsupported as error:
            raise Declined(Why.HEAD_USES(error.cause), location) from error
        node: Node = nodes[0] if len(nodes) == 1 else None
        if not isinstance(getattr(node, "type", None), c_ast.FuncDecl) or node.name != definition.name:
            raise Declined(Why.HEAD_USES(Construct.UNKNOWN_SYNTAX()), location)
        parameters = list(node.type.args.params) if node.type.args else []
        if not any(isinstance(parameter, c_ast.ID) for parameter in parameters):
            return parameters, list(range(len(parameters)))
        declarations = [one for group in later for one in group]
        names = [getattr(one, "name", None) or "" for one in declarations]
        if sorted(names) != sorted(parameter.name for parameter in parameters):
            raise Declined(Why.OLD_STYLE_DEFINITION(), location)
        return declarations, [names.index(parameter.name) for parameter in parameters]

    def _check_linkage(self, definition: Definition, callee: Callee, location: Location) -> bool:
        """Declines a function that is compiled in a special way. Returns whether calls are sure to reach this body."""
        pragmas = self._file.environment.pragmas
        if unknown := sorted(callee.attributes - LINKAGE):
            raise Declined(Why.FUNCTION_ATTRIBUTE(unknown[0]), location)
        heads = []
        for start, end, tokens, _ in self._file.declarations(definition.name):
            first = next(index for index, word in enumerate(tokens.words) if word[:1] != "#")
            last = definition.end if end == definition.body else end
            if pragma := pragmas.governing(start, tokens.spans[first][0], last):
                raise Declined(Why.FUNCTION_PRAGMA(pragma), location)
            heads.append({tokens.words[index] for index in tokens.level(0, tokens.count)})
        if any("static" in head for head in heads):
            return True
        if "gnu_inline" in callee.attributes or self._target.standard < 1999:
            inline_only = any({"__inline", "extern"} <= head for head in heads)
        else:
            inline_only = all("__inline" in head and "extern" not in head for head in heads)
        if inline_only:
            raise Declined(Why.INLINE_DEFINITION(), location)
        return not (self._target.interposes or "weak" in callee.attributes or definition.name in pragmas.weak)
