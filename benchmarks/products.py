"""These two groups compute only the matrix product: in every order and layout, and in every spelling."""

from functools import partial
from itertools import permutations, product

from pace.learn.corpus.kernel import Kernel, Problem, read, source_of, write

SIZES = ((3, 3, 3), (97, 101, 89), (997, 1003, 991))
_EXTENT = {"i": "m", "j": "n", "k": "p"}
#: These are the subscripts of C, A and B: plain, with A transposed, and with B transposed.
_SUBSCRIPTS = {"nn": ("ij", "ik", "kj"), "tn": ("ij", "ki", "kj"), "nt": ("ij", "ik", "jk")}


def _problem(m: int, n: int, p: int, form: str = "nn", element: str = "f8", passing: str = "flat") -> Problem:
    extent = {"i": m, "j": n, "k": p}
    arrays = [
        role(extent[row], extent[column], of=element, passing=passing)
        for role, (row, column) in zip((write, read, read), map(tuple, _SUBSCRIPTS[form]), strict=True)
    ]
    return Problem(2 * m * n * p, [*(() if passing == "struct" else (m, n, p)), *arrays])


def _source(order: str, form: str, layout: str, element: str) -> str:
    parameters, uses = [], []
    for name, (row, column) in zip("cab", map(tuple, _SUBSCRIPTS[form]), strict=True):
        if layout == "flat":
            parameters.append(f"{element} *{name}")
            uses.append(f"{name}[{row} * {_EXTENT[column]} + {column}]")
        else:
            parameters.append(f"{element} {name}[{_EXTENT[row]}][{_EXTENT[column]}]")
            uses.append(f"{name}[{row}][{column}]")
    lines = [f"void kernel(int m, int n, int p, {', '.join(parameters)}) {{"]
    lines += [f"for (int {counter} = 0; {counter} < {_EXTENT[counter]}; {counter}++)" for counter in order]
    lines.append("{} += {} * {};".format(*uses))
    return "".join("    " * depth + line + "\n" for depth, line in enumerate(lines)) + "}\n"


def _variant(order: str, form: str, layout: str, element: str) -> Kernel:
    problem = partial(_problem, form=form, element="f4" if element == "float" else "f8")
    source = _source(order, form, layout, element)
    return Kernel(f"{order}_{form}_{layout}_{element}", source, problem, SIZES, f"{element}_{form}")


def _spelling(name: str, passing: str) -> Kernel:
    name = f"spelling_{name}"
    return Kernel(name, source_of(name), partial(_problem, passing=passing), SIZES, plain="spelling_plain")


_ORDERS = ["".join(order) for order in permutations("ijk")]
PRODUCTS = [
    Kernel("textbook", source_of("spelling_plain"), _problem, SIZES, "textbook"),
    *(_variant(*choice) for choice in product(_ORDERS, _SUBSCRIPTS, ("flat", "2d"), ("float", "double"))),
]
SPELLINGS = [
    _spelling("plain", "flat"),
    _spelling("structs", "struct"),
    _spelling("row_pointers", "rows"),
    _spelling("walking_pointers", "flat"),
    _spelling("helper", "flat"),
    _spelling("openmp", "flat"),
]
