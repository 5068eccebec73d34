"""This module lists the reasons for which PACE keeps a nest as it is, and holds the text of each.

A reason is a kind with arguments. Calling a kind makes one: `Why.EARLY_EXIT("break")`. An argument is a name, a number
or another reason, as in `Why.USES(Construct.UNION())`. Code compares kinds, never texts. The exception that carries a
reason together with its place in the source is `pace.ir.source.Declined`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

#: Every kind, by its name.
KINDS: dict[str, Kind] = {}


class Kind:
    """A kind of reason has a message template, with one `{}` for each argument, and perhaps advice for the user.

    It is declared as an attribute of its `group`. The attribute's `name` is unique among all groups, and identifies
    the kind in JSON. The groups are no enums, because every compile that parses C would pay for building them.
    """

    def __init__(self, template: str, advice: str = "") -> None:
        self.template = template
        self.advice = advice

    def __set_name__(self, group: type, name: str) -> None:
        assert name not in KINDS
        self.group, self.name = group, name
        KINDS[name] = self

    def __call__(self, *arguments: str | int | Reason) -> Reason:
        return Reason(self, arguments)

    def __repr__(self) -> str:
        return f"{self.group.__name__}.{self.name}"


class Reason:
    """A reason is a kind and the arguments for its template. It never changes. `str` gives the text that users read."""

    __slots__ = ("arguments", "kind")

    def __init__(self, kind: Kind, arguments: tuple[str | int | Reason, ...]) -> None:
        self.kind = kind
        self.arguments = arguments

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reason) and (self.kind, self.arguments) == (other.kind, other.arguments)

    def __hash__(self) -> int:
        return hash((self.kind.name, self.arguments))

    def __repr__(self) -> str:
        # The digests of functions in stored plans cover the `repr` of what makes a type `Opaque`.
        return repr(str(self))

    def __str__(self) -> str:
        return self.kind.template.format(*self.arguments)

    @property
    def advice(self) -> str:
        """Returns what the user could change, or "". Advice on a non-affine term is more specific, so it prevails."""
        terms = (one for one in self.arguments if isinstance(one, Reason) and one.kind.group is Term)
        return next((term.advice for term in terms if term.advice), self.kind.advice)

    def to_json(self) -> list[Any]:
        return [self.kind.name, *(one.to_json() if isinstance(one, Reason) else one for one in self.arguments)]

    @staticmethod
    def from_json(data: Sequence[Any]) -> Reason:
        name, *arguments = data
        return KINDS[name](*(one if isinstance(one, str | int) else Reason.from_json(one) for one in arguments))


class Construct:
    """A construct is a piece of C that the front end does not model. Its text completes the phrase "it uses ..."."""

    # Types
    INT128 = Kind("__int128")
    BIT_INT = Kind("a _BitInt")
    COMPLEX_INTEGER = Kind("a complex integer")
    INFERRED_TYPE = Kind("an inferred type")
    INFERRED_OR_ATOMIC_TYPE = Kind("an inferred or atomic type")
    VOLATILE = Kind("a volatile object")
    ATOMIC = Kind("an atomic object")
    ADDRESS_SPACE = Kind("an address space")
    FUNCTION_POINTER = Kind("a function pointer")
    UNION = Kind("a union")
    PACKED_STRUCT = Kind("a packed struct")
    UNUSUAL_MEMBER = Kind("a bit-field or another unusual member")
    UNUSUAL_ENUM = Kind("an enum of unusual size")
    UNKNOWN_TYPE = Kind("the type {}")
    UNPARSED_TYPE = Kind("the type {}, whose definition PACE does not understand")
    UNKNOWN_EXTENT = Kind("an array whose extent is not known")
    NON_INTEGER_EXTENT = Kind("an array extent that is not an integer")
    EXTENT_WITH_EFFECTS = Kind("a variable-length type with side effects")
    UNKNOWN_SIZE = Kind("the size of a type whose layout is not known")
    UNKNOWN_ELEMENT_SIZE = Kind("an array of elements whose size is not certain")

    # Names and declarations
    ATTRIBUTE = Kind("the attribute {}")
    ASSEMBLER_NAME = Kind("a variable with an assembler name")
    THREAD_LOCAL = Kind("{}, which is thread-local")
    THREAD_LOCAL_OR_ALIAS = Kind("{}, which is thread-local or an alias")
    EXTERNAL_VARIABLE = Kind("the external variable {}")
    ENUMERATOR = Kind("the enumerator {}")
    UNDECLARED_NAME = Kind("the name {}, whose declaration was not found")
    UNPARSED_DECLARATION = Kind("{}, whose declaration PACE does not understand")
    UNTYPED_NAME = Kind("{}, whose type PACE does not understand")
    UNTYPED_PARAMETER = Kind("a parameter whose type PACE does not understand")
    PROTOTYPE_PARAMETER = Kind("a parameter of a prototype")
    OLD_STYLE_PARAMETERS = Kind("an old-style parameter list")

    # Literals and initializers
    UNKNOWN_CONSTANT = Kind("the constant {}")
    HUGE_INTEGER = Kind("an integer constant that fits no standard type")
    MULTI_CHARACTER = Kind("a multi-character constant")
    WIDE_LITERAL = Kind("a wide or raw literal")
    ESCAPE = Kind("the escape \\{}")
    INITIALIZER = Kind("an initializer")
    UNBRACED_ARRAY = Kind("an array that is initialized by a string or without braces")
    STRING_IN_INITIALIZER = Kind("a string in an initializer")
    DESIGNATORS = Kind("an initializer with unusual designators")
    COMPOUND_LITERAL = Kind("a compound literal")
    NON_STRUCT_LITERAL = Kind("a compound literal that is no struct")

    # Aggregates
    UNKNOWN_MEMBER = Kind("the member {}, whose type or place in its struct is not certain")
    WHOLE_STRUCT = Kind("a struct as a whole")
    WHOLE_AGGREGATE = Kind("a struct or array as a whole")
    LARGE_AGGREGATE = Kind("a large array or struct as a whole")
    UNUSUAL_AGGREGATE = Kind("a large or unusual array or struct as a whole")
    PADDED_COPY = Kind("a copy of a struct with padding, which the native compiler copies too")

    # Expressions
    UNKNOWN_SYNTAX = Kind("syntax that PACE does not know")
    SPECIAL_FORM = Kind("{}")  # An operator that takes a type, such as `_Generic`.
    UNEXPECTED_OPERAND = Kind("an operand of an unexpected type")
    PART_OF_REAL = Kind("{}__ of a real number")
    CONJUGATE = Kind("a complex conjugate")
    COMPLEX_PART_ASSIGNED = Kind("an assignment to part of a complex number")
    ADDRESS_OF_VALUE = Kind("the address of something that is not in memory")
    VOID_BRANCH = Kind("a conditional with one void branch")
    MIXED_POINTERS = Kind("a choice between pointers of different types")
    UNKNOWN_CALL = Kind("a call of {}")
    INDIRECT_CALL = Kind("a call through a pointer")
    STATEMENT_EXPRESSION = Kind("a statement expression")
    JUMP_IN_EXPRESSION = Kind("a statement expression with a loop or a jump")
    LABEL_IN_EXPRESSION = Kind("a statement expression with a label")

    # Statements
    LABEL = Kind("a label")
    GOTO = Kind("goto")
    OTHER_JUMP = Kind("{}")  # A `break` or `continue` that belongs to a `switch`.
    DO_LOOP = Kind("a do loop")
    SWITCH = Kind("a switch that is no plain choice among a few cases")
    ASSEMBLY = Kind("inline assembly")
    DIRECTIVE = Kind("#pragma {} {}")
    CLAUSE = Kind("the clause {}")


_EFFORT = "give --pace-effort=high, or a profile that shows it to be hot"
_HOIST = "load it into a local variable before the nest"
_RENAME = "rename one of the two"


class Term:
    """A term is the part of a value that is not affine. Its text completes the phrase "it depends on ..."."""

    # Data
    DATA = Kind("data")
    DATA_IN_ARRAY = Kind("data in {}")
    CONDITIONAL_DATA = Kind("data, under a condition")
    WRAPPING_DATA = Kind("data that may wrap around")
    WRAPPING_INDEX = Kind("data that may wrap around", "compute the subscript in `int` or `size_t`")
    FLOATING_VALUE = Kind("a floating-point value")
    UNUSUAL_VALUE = Kind("a value of an unusual type")

    # Variables
    UNSET_VARIABLE = Kind("{}, which may have no value")
    CONDITIONAL_VARIABLE = Kind("{}, which changes under a condition on data")
    NON_INDUCTION_VARIABLE = Kind("{}, which does not advance in equal steps")
    HIDDEN_VARIABLE = Kind("{}, which a declaration hides", _RENAME)
    UNNAMED_OBJECT = Kind("{}, which cannot be named before the nest", _HOIST)
    CONDITIONAL_LOAD = Kind("{}, which is loaded only under a condition", _HOIST)
    OVERWRITTEN_LOAD = Kind("{}, which is in memory that the nest stores to", "keep it in a local variable")
    LOCAL_IN_MEMORY = Kind(
        "{}, which is kept in a local array or struct, or has its address taken",
        "use a plain variable, whose address is not taken",
    )

    # Arithmetic
    LONG_EXPRESSION = Kind("a very long expression")
    LARGE_CONSTANT = Kind("a very large constant")
    VARYING_PRODUCT = Kind("the product of two values that change")
    COUNTER_PRODUCT = Kind("the product of a counter and a variable")
    VARYING_OPERAND = Kind("`{}` of a value that changes")
    UNDEFINED_OPERATION = Kind("`{}` by {}")
    VARIABLE_MODULUS = Kind("the remainder of a division by a variable")

    # Pointers
    POINTER_FROM_INTEGER = Kind("a pointer that is made from an integer")
    POINTER_IN_STRUCTS = Kind("a pointer in an array of structs", "handle one struct's array in a function of its own")
    VARYING_ARRAY = Kind("a choice between two arrays that changes", "write a nest for each array")
    UNRELATED_POINTERS = Kind("a comparison of pointers into different arrays")
    VARYING_NULL_TEST = Kind("whether a pointer that changes is null")
    UNMEASURED_TYPE = Kind("the size of a type that PACE cannot measure")

    # Trip counts
    NO_COUNTER = Kind("a condition that no counter approaches in equal steps")
    RECEDING_COUNTER = Kind("a counter that moves away from its bound")
    MISSED_BOUND = Kind("`!=` with a step that may miss the bound", "compare with `<`")
    VARIABLE_STEP = Kind("a step that is a variable, towards a bound that changes", "make the step a constant")


_BOUNDS = "count by a constant step up or down to a bound that the nest does not change"
_INNER_NESTS = "only the nests inside it can be optimized"
_MOVE_CALL = "move the call out of the nest"


class Why:
    """These kinds say why a nest is kept. Each text is a clause that can follow "because"."""

    # The front end: limits
    TOO_MANY_CHARACTERS = Kind("the function is longer than {:,} characters")
    TOO_MANY_TOKENS = Kind("the function has more than {:,} tokens")
    DEEP_BRACKETS = Kind("brackets are nested more than {} deep")
    DEEP_STATEMENTS = Kind("statements are nested more than {} deep")
    DEEP_EXPRESSION = Kind("an expression is more than {} operators deep")
    DEEP_DECLARATIONS = Kind("its declarations are nested too deeply")
    LONG_OPERATOR_CHAIN = Kind("an expression has more than {} operators and operands in a row")

    # The front end: syntax
    UNMATCHED_BRACKETS = Kind("the function could not be parsed: its brackets do not match")
    EXPECTED_TOKEN = Kind("the function could not be parsed: '{}' was expected")
    MALFORMED_FOR = Kind("the function could not be parsed: a for statement is malformed")
    UNPARSED_PROTOTYPE = Kind("a declaration of the function could not be parsed")
    HEAD_USES = Kind("the function's head uses {}")  # The argument is a `Construct`.
    OLD_STYLE_DEFINITION = Kind("its old-style definition leaves out a parameter's type", "give it a prototype")
    NESTED_FUNCTION = Kind("the function has a nested function")
    POSSIBLY_NESTED_FUNCTION = Kind("a declaration may be a nested function")
    STATEMENT_ATTRIBUTE = Kind("a statement has an attribute that PACE does not know")

    # The front end: functions that are compiled in a special way
    CALLS_SETJMP = Kind("the function calls {}")
    RETURNS_TWICE = Kind("the function calls {}, which returns twice")
    FUNCTION_ATTRIBUTE = Kind("the function has the attribute {}")
    FUNCTION_PRAGMA = Kind("the function is under #pragma {}")
    INLINE_DEFINITION = Kind(
        "the function is an inline definition, which may not refer to static functions",
        "make it static inline",
    )

    # Extraction: the form and size of the nest
    SINGLE_LOOP = Kind("it is a single loop, and no nest")
    USES = Kind("it uses {}", "move that out of the nest")  # The argument is a `Construct`.
    EARLY_EXIT = Kind(
        "`{}` leaves the loop early",
        "state the exit in the loop's condition, or finish the loop and test afterwards",
    )
    DEEP_LOOPS = Kind("loops are nested more than {} deep", "the inner loops are tried alone")
    RECURSION_IN_EXTRACTION = Kind("its expressions are nested too deeply", "break them up with temporaries")
    LONG_SOURCE = Kind("it has more than {} statements", "move part of its body into a function of its own")
    TOO_MANY_STATEMENTS = Kind("it has more than {} statements", "split the loop's body into several nests")
    NO_STATEMENTS = Kind("it computes nothing that needs a loop")
    NO_ARRAY = Kind("it uses no array")
    TOO_SMALL = Kind("it is too small to gain: fewer than {} operations")

    # Extraction: inlining
    CALLEE_UNDEFINED = Kind(
        "it calls {}, whose body is not in this file",
        f"{_MOVE_CALL} or, if the function is yours, define it as `static` in this file",
    )
    CALLS_ASSERT = Kind(
        "it calls {}, whose body is not in this file",
        "move the `assert` out of the nest, or build with -DNDEBUG",
    )
    CALLEE_RECURSIVE = Kind("it calls {}, which is recursive or too deep to inline", _MOVE_CALL)
    CALLEE_DECLINED = Kind("it calls {}, which cannot be inlined: {}", _MOVE_CALL)  # The second argument is a `Why`.
    CALLEE_INTERPOSABLE = Kind("it calls {}, which another definition may replace", "declare the function `static`")
    CALLEE_TOO_LARGE = Kind("it calls {}, which is too large to inline", _MOVE_CALL)
    CALLEE_USES = Kind("it calls {}, which uses {}", _MOVE_CALL)  # The second argument is a `Construct`.
    CALLEE_ARGUMENTS = Kind(
        "it calls {}, with arguments that its definition does not take", "give the function a prototype"
    )
    CALLEE_MISSES_PRIVATE_COPY = Kind(
        "it calls {}, which uses {} and not the private copy that OpenMP makes",
        "pass the variable as an argument",
    )
    CALLEE_STATIC = Kind(
        "it calls {}, whose variable {} cannot be reached from outside it",
        "declare the variable at file scope, or pass it as an argument",
    )
    CALLEE_RETURNS_EARLY = Kind(
        "`return` leaves a called function's loop early", "finish the loop, and return afterwards"
    )
    UNSEQUENCED_CALL = Kind(
        "the result may depend on when {} runs within its expression, which C leaves open",
        "give the call a statement of its own",
    )

    # Extraction: OpenMP
    OPENMP_UNKNOWN = Kind("its OpenMP directive has `{}`, which PACE does not model", _INNER_NESTS)
    OPENMP_WORKSHARING = Kind("its OpenMP directive `{}` shares the loop among an enclosing team", _INNER_NESTS)
    OPENMP_REDUCTION = Kind("its OpenMP directive reduces {} other than by adding to it in an inner loop", _INNER_NESTS)
    OPENMP_FIRSTPRIVATE = Kind(
        "its OpenMP directive gives each thread a copy of {} that the loop may change", _INNER_NESTS
    )
    OPENMP_ORDERED_SUM = Kind(
        "each thread must add its own iterations to {} in the source's order",
        "write `parallel for simd` if the sum may be reordered",
    )
    OPENMP_TEAMS_DIFFER = Kind(
        "its OpenMP directives ask for different teams",
        "give each the same `num_threads`, `if` and `proc_bind` clauses",
    )
    OPENMP_SHARED_STORE = Kind(
        "it may store to {}, which other threads share",
        "use a variable that is declared inside the parallel construct",
    )

    # Extraction: values that are not affine. The last argument is a `Term`.
    NON_AFFINE_BOUND = Kind("the loop's end depends on {}", _BOUNDS)
    NON_AFFINE_ADDRESS = Kind(
        "an address depends on {}",
        "make each subscript a sum of counters times values that do not change in the nest",
    )
    NON_AFFINE_POINTER = Kind("the pointer {} depends on {}", "subscript the array directly")
    NON_AFFINE_POINTER_TEST = Kind("a test of a pointer depends on {}", "make the test before the nest")
    NON_AFFINE_CLAUSE = Kind("an OpenMP clause depends on {}", "compute it before the nest")

    # Extraction: loops and variables
    CONDITION_WITH_EFFECTS = Kind("the loop's condition stores to memory, branches or loops", _BOUNDS)
    UNEQUAL_STEPS = Kind("{} does not advance in equal steps", _BOUNDS)
    COUNTER_IN_MEMORY = Kind(
        "the counter {} is a global or static, or has its address taken",
        "declare a counter in the `for` statement",
    )
    SHADOWED = Kind("a declaration hides {}", _RENAME)
    UNINITIALIZED = Kind("{} is read before it has a value", "initialize it")
    UNSAFE_INPUT = Kind("{} cannot safely be computed before the nest", _HOIST)
    POINTER_AS_DATA = Kind(
        "it stores a pointer or computes with its value",
        "keep pointers in local variables, and use them only to reach arrays",
    )
    LIVE_OUT_POINTER = Kind(
        "the pointer {} is used after the nest, and its last value is not known",
        "declare it inside the nest, or assign it afresh afterwards",
    )
    STATIC_ADDRESS = Kind("it tests or keeps the address of the static {}", "declare the variable at file scope")

    # Extraction: arrays
    CONDITIONAL_SUBSCRIPT = Kind(
        "a subscript inside `?:`, `&&` or `||` depends on data",
        "compute the subscript into a variable first, or use `if`",
    )
    UNCHECKED_INDEX_ARRAY = Kind(
        "a subscript is taken from {}, whose values cannot be checked before the nest",
        "read it unconditionally from a one-dimensional array, or mask it with `&`",
    )
    MIXED_ELEMENT_TYPES = Kind(
        "{} is written and used with several element types, which may share bytes",
        "use a pointer of its own for each part",
    )
    FRACTIONAL_STRIDE = Kind("the steps through {} are not whole elements", "subscript a pointer to the element type")
    UNUSUAL_LOCAL_ARRAY = Kind(
        "the local array {} has members of several types, or rows of a variable length",
        "declare it before the nest",
    )

    # Extraction: the library and floating-point results
    UNUSED_CALL = Kind(
        "it calls a function that may set errno, and does not use the result",
        "remove the call, or compile with -fno-math-errno",
    )
    FOLDED_CALL = Kind(
        "the native compiler may work out a call of {} itself, and round it otherwise",
        "compute those values before the nest",
    )
    FOLDED_MULTIPLY_ADD = Kind(
        "the native compiler may work out a multiply-add itself, and round it otherwise",
        "compute those values before the nest",
    )
    SIGNED_ZEROS = Kind(
        "{} may meet +0 and -0, between which the native compiler chooses in its own way",
        "compare with `<` and `?:`, or give -fno-signed-zeros",
    )

    # The optimizer
    QUOTA_SPENT = Kind("its budget for {} was spent")
    EMPTY_CONTEXT = Kind("there are no sizes at which all of its loops run")
    UNPROFITABLE = Kind("no schedule is expected to beat the native compiler's code for it")
    SKIPPED_NEST = Kind("a branch on data skips inner loops that PACE could not skip as cheaply", _INNER_NESTS)
    OPENMP_NOT_PARALLEL = Kind("PACE cannot prove that its OpenMP loop is parallel, or worth threads")

    # The optimizer: conditions that the guard cannot test, or that never hold
    CONDITIONAL_INPUT = Kind("a bound or pointer is loaded only under a condition")
    UNTESTABLE_CONSTANTS = Kind("its subscripts or bounds have constants that are too large to test")
    WRAPPING_PRODUCT = Kind("it multiplies counters in a type that may wrap around")
    WRAPS_AROUND = Kind("a counter or subscript wraps around, or leaves the range that PACE can model")
    INDEX_UNREAD = Kind("an index is never read")
    INPUT_OVERWRITTEN = Kind("it stores to memory that it also reads as another type, or as a bound")
    ROWS_OVERLAP = Kind("the rows of {} overlap, or run backward")
    ROWS_UNUSED = Kind("no row of {} is used")
    ROWS_MULTIDIMENSIONAL = Kind("the rows of {} have several dimensions of their own")
    ROWS_DEPEND_ON_DATA = Kind("which rows of {} it uses depends on data, so they cannot be tested for overlap")
    ZEROS_DEPEND_ON_DATA = Kind("which elements of {} reach fmin or fmax depends on data")

    # The SPMD vectorizer
    NO_MASKED_VECTORS = Kind("such a loop needs the masked vectors of AVX2 or AVX-512 on x86-64")
    NATIVE_VECTOR_LOOP = Kind("the native compiler vectorizes it, or turns it into a library call")
    INNER_LOOP_CHOSEN = Kind("a loop inside it is optimized instead, or is switched off")
    MASKED_LANES_GAIN_MORE = Kind("its best schedule gains little, and one of its loops runs in masked lanes instead")
    DEEP_LOOP = Kind("it holds two levels of inner loops, whose lanes would seldom stay together")
    UNCOUNTED_LOOP = Kind("its number of iterations is not known when it starts", _BOUNDS)
    CERTAIN_EXIT = Kind("`{}` leaves the loop other than at the end of a branch")
    LONG_ITERATION = Kind("an iteration has more than {:,} operations", "split the loop's body into several loops")
    LONG_ANALYSIS = Kind("its variables depend on each other in too many steps")
    NO_VECTOR_TYPE = Kind("it computes with {}, which no vector holds")
    COMPLEX_OPERATION = Kind("it divides by a complex number, or computes one in a way that has no vector form")
    INDEXED_LOCAL = Kind(
        "its local {} has a subscript that changes, or its address is used", "declare the array before the loop"
    )
    UNNAMED_INPUT = Kind("it uses {}, which cannot be named before the loop", _HOIST)
    OPENMP_VECTOR_LOOP = Kind("its OpenMP directive has {}, with which it cannot run in vectors")
    ORDERED_CONTROL = Kind("{} depends on what earlier iterations leave in {}")
    ORDERED_ADDRESS = Kind("an address depends on earlier iterations, so it cannot be tested for overlap in time")
    UNCHECKED_POINTER = Kind("a pointer that changes cannot be tested for overlap with what the loop stores", _HOIST)
    GATHER_FROM_OUTPUT = Kind("it reads at addresses that depend on data from an array that it also writes")
    UNSAFE_SPECULATION = Kind("{} stands before an exit, and could fault in an iteration that the source skips")
    ERRNO_ORDER = Kind("its calls can leave different values in errno", "compile with -fno-math-errno")
    TOO_LITTLE_WORK = Kind("it does too little work to repay a call")
    VECTORS_DO_NOT_PAY = Kind("vectors are not expected to pay, since {}")

    # The compiler
    OFF_IN_PLAN = Kind("the plan says so")
    SEARCH_OFF = Kind("the plan switches its search off")
    FILE_BUDGET_SPENT = Kind("the file's budget was spent on likelier nests", _EFFORT)
    LOW_EFFORT = Kind("--pace-effort=low leaves out irregular loops", "give a higher effort")
    LOOP_BUDGET_SPENT = Kind("the file's budget was spent on likelier loops", "give --pace-effort=high")
    COLD = Kind("it runs once, and other nests of the file do far more work", _EFFORT)
    NATIVE_STREAM = Kind("it streams through its arrays once, and the native compiler vectorizes it")
    PREFILTERED = Kind("it stands in a loop that PACE cannot model, in a function that it passes over")
    UNUSED_FUNCTION = Kind("it is static and never used, so the object does not need it")
    RECURSION_IN_COMPILER = Kind("it is nested too deeply")
    LIBRARY_FUNCTION_HIDDEN = Kind("it needs the C library's '{}', which a static of the file hides")
    NEEDS_LIBM = Kind("its fast path would need libm, which the native compiler's object does not")

    # The compiler: messages of the layers below the IR
    UNSUPPORTED_TARGET = Kind("{}")  # The argument is `Target.refusal`.
    LIMIT_REACHED = Kind("{}")  # The argument is the message of an `Exhausted`.
    INTERNAL_ERROR = Kind("{}")  # The argument describes a fault in PACE.
