"""This module gives pycparser one declaration or expression at a time, so that a syntax error affects only that.

A token's index travels as its line number. What pycparser should not see is rewritten:

- An attribute that matters becomes a qualifier `@name` at the front of the declaration, member or parameter.
- An initializer, a statement expression or a construct that is not modelled becomes an identifier that starts with
  `@`. An initializer's end travels as its column.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from pycparser import c_ast  # type: ignore[import-untyped, unused-ignore]
from pycparser.c_lexer import CLexer, Token  # type: ignore[import-untyped, unused-ignore]
from pycparser.c_parser import CParser, ParseError  # type: ignore[import-untyped, unused-ignore]

from pace.cfront.tokens import BASIC_TYPES, KEYWORDS, QUALIFIERS, Tokens, is_name
from pace.ir.reasons import Construct, Reason

#: This is a node of pycparser's tree, whose fields carry no types.
Node = Any

STATEMENT_EXPRESSION = "@statement_expression"
COMPOUND_LITERAL = "@compound_literal"
_INITIALIZER = "@initializer"
_PLACEHOLDERS = {
    STATEMENT_EXPRESSION: Construct.STATEMENT_EXPRESSION,
    COMPOUND_LITERAL: Construct.COMPOUND_LITERAL,
    _INITIALIZER: Construct.INITIALIZER,
}


class Unsupported(Exception):
    """The code uses something that is not modelled. The `cause` is a `Construct`."""

    def __init__(self, cause: Reason) -> None:
        super().__init__(cause)
        self.cause = cause


def construct_behind(placeholder: str) -> Reason:
    """Returns the construct for which an identifier that starts with `@` stands."""
    return _PLACEHOLDERS[placeholder]() if placeholder in _PLACEHOLDERS else Construct.SPECIAL_FORM(placeholder[1:])


#: These attributes change neither a type, nor a layout, nor what the code computes.
_HARMLESS_NAMES = """access alloc_align alloc_size always_inline artificial assume_aligned availability cold common
    const constructor deprecated destructor error externally_visible fallthrough flatten format format_arg hot leaf
    likely malloc maybe_unused no_icf no_instrument_function no_reorder noclone nocommon nodebug nodiscard noescape
    noinline noipa nonnull nonstring noplt noreturn Noreturn nothrow pure reproducible retain returns_nonnull sentinel
    simd unavailable uninitialized unlikely unsequenced unused used visibility warn_unused_result warning"""
_HARMLESS = frozenset(_HARMLESS_NAMES.split())
_PUNCTUATION = """... ELLIPSIS <<= LSHIFTEQUAL >>= RSHIFTEQUAL ++ PLUSPLUS -- MINUSMINUS -> ARROW && LAND || LOR
    << LSHIFT >> RSHIFT <= LE >= GE == EQ != NE *= TIMESEQUAL /= DIVEQUAL %= MODEQUAL += PLUSEQUAL -= MINUSEQUAL
    &= ANDEQUAL |= OREQUAL ^= XOREQUAL = EQUALS + PLUS - MINUS * TIMES / DIVIDE % MOD | OR & AND ~ NOT ^ XOR ! LNOT
    < LT > GT ? CONDOP ( LPAREN ) RPAREN [ LBRACKET ] RBRACKET { LBRACE } RBRACE , COMMA . PERIOD ; SEMI : COLON"""
_KINDS = {
    **{word: word.upper() for word in KEYWORDS},
    **dict(zip(_PUNCTUATION.split()[::2], _PUNCTUATION.split()[1::2], strict=True)),
    **dict.fromkeys(BASIC_TYPES, "INT"),
    **dict.fromkeys(QUALIFIERS - {"_Atomic"}, "CONST"),
    **{"__inline": "INLINE", "__typeof": "TYPEOF", "__constexpr": "CONSTEXPR", "__real": "NOT", "__imag": "NOT"},
}
_TUNING = re.compile(
    r"-?O?[23]|(-f)?(unroll(-all)?-loops|peel-loops|tree-vectorize|inline(-functions)?|omit-frame-pointer)"
)
#: These operators look like calls but take types.
_SPECIAL_FORMS = frozenset(
    {"_Generic", "_Alignof", "__builtin_va_arg", "__builtin_offsetof", "__builtin_types_compatible_p"}
    | {"__builtin_convertvector", "__builtin_bit_cast", "__builtin_has_attribute"}
)


class _Feed(CLexer):  # type: ignore[misc, unused-ignore]
    """This lexer replays prepared tokens."""

    pending: Iterator[Token]

    def token(self) -> Token | None:
        return next(self.pending, None)


def _fixed(text: str) -> list[Token]:
    return [Token(_KINDS.get(word, "ID"), word, 0, 0, "") for word in text.split()]


def _only_tunes(tokens: Tokens, attribute: range) -> bool:
    """Returns whether this is an `optimize` attribute that changes no result. Before gcc 12 it reset other flags."""
    name, *rest = tokens.words[attribute.start : attribute.stop]
    is_added = tokens.target.compiler == "clang" or tokens.target.compiler_major >= 12
    options = [option.strip() for option in "".join(word.strip('"') for word in rest[1:-1]).split(",")]
    is_plain = is_added and not tokens.target.reassociates
    return name.strip("_") == "optimize" and is_plain and all(map(_TUNING.fullmatch, options))


def attribute_names(tokens: Tokens, index: int) -> list[str]:
    """Returns the names in the annotation at `index` that are not known to be harmless."""
    words = tokens.words
    if words[index] not in ("__attribute", "["):
        return [{"__asm": "asm", "_Alignas": "aligned"}.get(words[index], words[index])]
    inner = index + (1 if words[index] == "[" else 2)
    names = []
    for item in tokens.split(",", inner + 1, tokens.partner.get(inner, inner)):
        if item and not _only_tunes(tokens, item):
            names.append(words[tokens.find(("(",), item.start, item.stop) - 1].strip("_"))
    return [name for name in names if name not in _HARMLESS]


class Parser:
    """The parser turns a range of tokens into pycparser's tree, or raises `Unsupported`."""

    def __init__(self) -> None:
        self._parser = CParser(lexer=_Feed, dialect="c23")

    def expression(self, tokens: Tokens, where: range, is_type: Callable[[str], bool]) -> Node:
        fed = _translate(tokens, where, declaration=False)
        items = self._parse([*_fixed("return"), *fed], is_type)
        if len(items) != 1 or items[0].expr is None:
            raise Unsupported(Construct.UNKNOWN_SYNTAX())
        return items[0].expr

    def type_name(self, tokens: Tokens, where: range, is_type: Callable[[str], bool]) -> Node:
        """Parses a type name. The range includes the parentheses, or the tokens that stand in their place."""
        inside = _translate(tokens, where[1:-1], declaration=False)
        (item,) = self._parse([*_fixed("sizeof ("), *inside, *_fixed(")")], is_type)
        if not isinstance(item.expr, c_ast.Typename):
            raise Unsupported(Construct.UNKNOWN_SYNTAX())
        return item.expr

    def declaration(self, tokens: Tokens, where: range, is_type: Callable[[str], bool]) -> list[Node]:
        """Parses a declaration into one node for each declarator. The range excludes the semicolon."""
        fed = _translate(tokens, where, declaration=True)
        implicit_int = fed and fed[0].type == "ID" and not is_type(fed[0].value)
        return self._parse([*_fixed("int" if implicit_int else ""), *fed], is_type)

    def _parse(self, fed: list[Token], is_type: Callable[[str], bool]) -> list[Node]:
        types = [name for name in dict.fromkeys(token.value for token in fed if token.type == "ID") if is_type(name)]
        prologue = f"typedef int {' , '.join(types)} ;" if types else ""
        feed = self._parser.clex
        assert isinstance(feed, _Feed)
        feed.pending = iter([*_fixed(f"{prologue} void @ ( ) {{"), *fed, *_fixed("; }")])
        try:
            tree: Node = self._parser.parse("")
        except (ParseError, AssertionError, AttributeError, IndexError, TypeError, ValueError) as error:
            # pycparser trips over some malformed declarators before it can report them.
            raise Unsupported(Construct.UNKNOWN_SYNTAX()) from error
        return list(tree.ext[-1].body.block_items or ())


def _translate(tokens: Tokens, where: range, *, declaration: bool) -> list[Token]:
    words = tokens.words
    fed: list[Token] = []
    # For each open bracket, this holds the bracket and where in `fed` its current member, parameter or type name
    # starts.
    opened = [("", 0)]
    index = where.start
    while index < where.stop:
        word = words[index]
        following = tokens.after_annotation(index)
        if following > index:
            front = opened[-1][1]
            fed[front:front] = [Token("CONST", f"@{name}", index, 0, "") for name in attribute_names(tokens, index)]
        elif word == "=" and declaration and len(opened) == 1:
            following = tokens.find((",",), index, where.stop)
            fed += [*_fixed("="), Token("ID", _INITIALIZER, index + 1, following, "")]
        elif word == "(" and words[index + 1] == "{":
            following = tokens.after(index)
            fed.append(Token("ID", STATEMENT_EXPRESSION, index + 1, 0, ""))
        elif word == "(" and words[tokens.after(index)] == "{" and tokens.after(index) < where.stop:
            following = tokens.after(tokens.after(index))
            fed.append(Token("ID", COMPOUND_LITERAL, index, 0, ""))
        elif word in _SPECIAL_FORMS and words[index + 1] == "(":
            following = tokens.after(index + 1)
            fed.append(Token("ID", f"@{word}", index, 0, ""))
        elif word[-1] == '"' and word[0] != "#":
            while words[following][-1:] == '"' and words[following][0] != "#":
                following += 1
            fed.append(Token("STRING_LITERAL", '""', index, following, ""))
        else:
            following = index + 1
            if word[0] != "#":
                # Every constant goes in as a character, whose spelling pycparser leaves alone.
                fed.append(Token(_KINDS.get(word) or ("ID" if is_name(word) else "CHAR_CONST"), word, index, 0, ""))
            if word in ("(", "[", "{"):
                opened.append((word, len(fed)))
            elif word in (")", "]", "}") and len(opened) > 1:
                opened.pop()
            elif (opened[-1][0], word) in (("{", ";"), ("(", ",")):
                opened[-1] = (opened[-1][0], len(fed))
        index = following
    return fed
