"""This module reads the pragmas that govern the statement after them: loop hints, OpenMP and OpenACC."""

import re
from typing import Literal, NamedTuple

from pace.cfront.arithmetic import constant, scalar
from pace.cfront.expressions import Expressions
from pace.cfront.limits import exceeded_limit
from pace.cfront.parser import Unsupported
from pace.cfront.scope import Variable
from pace.cfront.tokens import Tokens
from pace.ir.expr import Const, Expr
from pace.ir.reasons import Construct, Reason
from pace.ir.source import Foreign, OpenMP
from pace.ir.types import Symbol
from pace.support.records import replace
from pace.toolchain.target import Target

_HINT = re.compile(r"#\s*pragma\s+(GCC\s+(unroll|ivdep|novector)|clang\s+loop|(no)?unroll(_and_jam)?|omp)\b")
_FAMILY = re.compile(r"#\s*pragma\s+(omp|acc)\b")
_CONSTRUCT_WORDS = {"parallel", "for", "simd", "taskloop", "loop", "distribute", "teams", "master", "masked", "target"}
_LOOP_WORDS = {"for", "simd", "taskloop", "loop", "distribute"}
_KNOWN_LOOPS = ("for", "simd", "for simd", "parallel for", "parallel for simd")
_REGIONS = {"parallel", "sections", "section", "single", "master", "masked", "critical", "task", "taskgroup", "scope"}
_STANDALONE = re.compile(
    r"omp (barrier|taskwait|taskyield|flush|cancel|depobj|scan|threadprivate|declare|error|nothing|interop|allocate\b"
    r"|target (update|enter|exit)|ordered .*(depend|doacross))"
    r"|acc (update|wait|enter|exit|declare|cache|init|set|shutdown)"
)
_UNRECORDED = {"shared", "simdlen", "safelen", "aligned", "nowait"}
_PRIVATIZING = ("private", "firstprivate", "lastprivate", "linear", "reduction", "in_reduction", "task_reduction")
_REDUCTIONS = {"+", "-", "*", "&", "|", "^", "&&", "||", "min", "max"}


class Directive(NamedTuple):
    """This is an OpenMP or OpenACC directive that the build enables."""

    #: The statements in a "region" may be optimized, and those under an "opaque" directive may not.
    kind: Literal["loop", "region", "opaque", "standalone"]
    construct: str
    #: A nest that holds the directive is said to use this `Construct`.
    cause: Reason
    tokens: Tokens
    #: Each clause has a name and the tokens in its parentheses.
    clauses: list[tuple[str, range]]

    def listed(self, clause: str) -> list[str]:
        """Returns the words in the parentheses of every clause of this name."""
        return [self.tokens.words[index] for name, where in self.clauses if name == clause for index in where]


def is_hint(pragma: str) -> bool:
    """Returns whether the pragma belongs to a loop that follows it."""
    return _HINT.match(pragma) is not None


def directive(pragma: str, target: Target) -> Directive | None:
    """Parses a pragma. Returns None unless it is a directive that the build enables."""
    family = _FAMILY.match(pragma)
    if not family or (family.group(1) == "omp" and not (target.openmp or target.openmp_simd)):
        return None
    tokens = Tokens(pragma, family.start(1), len(pragma), target)
    words = tokens.words
    end = 2
    while words[1] in _CONSTRUCT_WORDS and words[end] in _CONSTRUCT_WORDS | {"sections"}:
        end += 1
    parts = words[1:end]
    clauses = [
        (words[at], range(at + 2, tokens.after(at + 1) - 1) if words[at + 1] == "(" else range(0))
        for at in tokens.level(end, tokens.count)
        if words[at] not in ("(", ",")
    ]
    if words[0] == "omp" and not target.openmp:
        if "simd" in parts:
            parts = ["simd"]
        elif parts[0] not in ("ordered", "scan", "tile", "unroll") and "loop" not in parts:
            return None
    construct = " ".join(parts)
    kind: Literal["loop", "region", "opaque", "standalone"] = "opaque"
    if _STANDALONE.match(" ".join(words)):
        kind = "standalone"
    elif words[0] == "omp" and not {"target", "teams"} & set(parts):
        kind = "loop" if _LOOP_WORDS & set(parts) else "region" if _REGIONS.issuperset(parts) else "opaque"
    return Directive(kind, construct, Construct.DIRECTIVE(words[0], construct), tokens, clauses)


def _directives(words: list[str], target: Target) -> list[Directive]:
    return [found for word in words if word[:1] == "#" and (found := directive(word, target))]


def privatized(words: list[str], target: Target) -> set[str]:
    """Returns the names that the directives among these tokens may privatize. A loop's counter needs no clause."""
    directives = _directives(words, target)
    names = {name for one in directives for clause in _PRIVATIZING for name in one.listed(clause)}
    if any(_LOOP_WORDS & set(one.construct.split()) for one in directives):
        names.update(words[at + 2] for at, word in enumerate(words) if word == "for" and words[at + 3] == "=")
    return names


def has_default_none(words: list[str], target: Target) -> bool:
    """Returns whether a directive among these tokens has `default(none)`."""
    return any("none" in one.listed("default") for one in _directives(words, target))


def loop_directive(found: Directive, head: str, expressions: Expressions) -> OpenMP:
    """Lowers a loop's directive. Reads of its clauses that `OpenMP` does not record go to the current block."""
    context = expressions.context
    clauses = tuple((name, found.tokens.spelled(where)) for name, where in found.clauses)
    unknown = None if found.construct in _KNOWN_LOOPS else found.construct
    result = OpenMP(found.construct, unknown=unknown, clauses=clauses, head=head)
    for name, where in found.clauses:
        try:
            result = _with_clause(result, name, where, found.tokens, expressions)
        except Unsupported:
            result = replace(result, unknown=result.unknown or name)
    if result.unknown:
        context.block.append(Foreign(found.cause, context.mentions(found.tokens.words), context.location))
    return result


def _with_clause(result: OpenMP, name: str, where: range, tokens: Tokens, expressions: Expressions) -> OpenMP:
    context = expressions.context
    words = tokens.words[where.start : where.stop]

    def symbols(names: list[str]) -> tuple[Symbol, ...]:
        entities = [context.scope.lookup(word) for word in names[::2]]
        variables = tuple(entity.symbol for entity in entities if isinstance(entity, Variable))
        if len(variables) < len(entities) or set(names[1::2]) - {","}:
            raise Unsupported(Construct.CLAUSE(name))
        context.spellings.update((symbol, symbol.name) for symbol in variables)
        return variables

    def value(part: range) -> Expr:
        if exceeded_limit(tokens, part) or any(word == "{" or word[-1] == '"' for word in words):
            raise Unsupported(Construct.CLAUSE(name))
        with context.separate_block() as effects:
            found = expressions.value(context.environment.parser.expression(tokens, part, context.scope.is_type))
        if effects:
            raise Unsupported(Construct.CLAUSE(name))
        return scalar(found)

    match name:
        case "private":
            return replace(result, private=result.private + symbols(words))
        case "firstprivate":
            return replace(result, firstprivate=result.firstprivate + symbols(words))
        case "lastprivate":
            return replace(result, lastprivate=result.lastprivate + symbols(words))
        case "reduction" if words[1:2] == [":"] and words[0] in _REDUCTIONS:
            return replace(result, reductions=result.reductions + symbols(words[2:]))
        case "collapse" if depth := constant(value(where)):
            return replace(result, collapse=depth)
        case "ordered" if where and (depth := constant(value(where))):
            return replace(result, collapse=max(depth, result.collapse), unknown=name)
        case "num_threads":
            return replace(result, threads=value(where))
        case "if" if result.condition is None:
            return replace(result, condition=value(where[2:] if words[:2] == ["parallel", ":"] else where))
        case "schedule":
            colon = tokens.find((":",), where.start, where.stop)
            for chunk in tokens.split(",", colon + 1 if colon < where.stop else where.start, where.stop)[1:]:
                if not isinstance(size := value(chunk), Const):
                    context.hold(size, "chunk")
            return result
        case "proc_bind" if words in (["master"], ["primary"], ["close"], ["spread"]):
            return replace(result, binding=words[0])
        case "default" if words in (["shared"], ["none"]):
            return result
    if name not in _UNRECORDED:
        raise Unsupported(Construct.CLAUSE(name))
    return result
