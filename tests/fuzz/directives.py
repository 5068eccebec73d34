"""Decides whether a loop may have its OpenMP directive, and gives it clauses under which it has one result."""

from dataclasses import replace

from tests.fuzz.tree import REALS, Access, Declare, Loop, Name, Stateful, Store, Subscript, Swap, find


def _sums(loop, program):
    """The scalars that the loop only adds to."""
    added = [store.target for store in find(loop, Store) if store.operator != "="]
    mentioned = list(find(loop, Name))
    return [each for each in program.sums if 0 < added.count(Name(each.name)) == mentioned.count(Name(each.name))]


def _independent(loop, sums):
    """Whether each iteration keeps to its own slice of every array that is written, and to its own scalars."""
    own = {declare.name for declare in (*find(loop, Declare), *sums)}
    targets = [store.target for store in find(loop, Store)]
    if any(find(loop, Swap | Stateful)) or any(each.name not in own for each in targets if isinstance(each, Name)):
        return False
    if any(inner.outlives or inner.walks for inner in find(loop, Loop)):
        return False
    for array in {target.array for target in targets if isinstance(target, Access)}:
        uses = [access.subscripts for access in find(loop, Access) if access.array == array]
        slices = (set(column) for column in zip(*uses, strict=True))
        if {Subscript("offset", (loop.counter,))} not in slices:
            return False
    return True


def _reproducible(pragma, loop, program):
    """Threads add their partial sums in any order. That cannot show with two fixed shares and a start of zero.

    calls.py keeps the default number of threads within two.
    """
    names = {Name(each.name) for each in _sums(loop, program)}
    is_first = loop is next((statement for statement in program.body if names & set(find(statement, Name))), None)
    is_fixed = not pragma.schedule.startswith(("dynamic", "guided"))
    return replace(pragma, construct="parallel for", threads=min(pragma.threads, 2) if is_first and is_fixed else 1)


def directive(loop, program):
    """The line, or nothing if the loop must go without."""
    pragma, sums = loop.pragma, _sums(loop, program) if loop.pragma else []
    if not pragma or not _independent(loop, sums):
        return ""
    if any(each.type in REALS for each in sums):
        pragma = _reproducible(pragma, loop, program)
    clauses = {"reduction": sums and f"+: {', '.join(each.name for each in sums)}"}
    if pragma.construct != "simd":
        clauses |= {"schedule": pragma.schedule, "num_threads": pragma.threads, "proc_bind": pragma.binding}
    return f"#pragma omp {pragma.construct}" + "".join(f" {name}({text})" for name, text in clauses.items() if text)
