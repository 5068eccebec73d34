"""The C that declares and defines a `Named`, and that of a helper with state."""

from tests.fuzz.tree import TABLE_LENGTH


def spelling(named, program):
    return f"{named.name}_{program.seed}" if named.has_file_scope else named.name


def _declarator(named, program):
    return f"{named.type} {spelling(named, program)}" + f"[{TABLE_LENGTH}]" * (named.form == "table")


def definition(named, program):
    values = ", ".join(map(str, named.values))
    if named.storage == "enum":
        return f"enum {{ {spelling(named, program)} = {values} }};"
    if named.storage == "typedef":
        return f"typedef {_declarator(named, program)};"
    storage = "" if named.storage == "extern" else named.storage
    if storage == "_Thread_local" and not named.has_file_scope:
        storage = "static _Thread_local"
    return f"{storage} {_declarator(named, program)} = {f'{{{values}}}' if named.form == 'table' else values};".lstrip()


def declaration(named, program):
    """What must stand in its place, ahead of its uses."""
    if not named.is_defined_late:
        return definition(named, program)
    storage = named.storage if named.storage.startswith(("static", "extern")) else f"extern {named.storage}".strip()
    return f"{storage} {_declarator(named, program)};"


def assignments(named, program, threaded):
    """What the caller does before each call, so that a variable's initializer does not tell its value."""
    if not named.has_file_scope or named.storage not in ("", "static", "extern", "_Thread_local"):
        return []
    # Under a directive, the result would depend on which thread runs which iteration.
    if threaded and named.storage == "_Thread_local":
        return []
    return [f"{spelling(named, program)}{'[0]' * (named.form == 'table')} = {named.values[0]} + call->flag;"]


def signature(helper, program):
    parameters = ", ".join(f"{type_} {name}" for name, type_ in helper.parameters).replace("* ", "*")
    return f"{helper.linkage} {helper.type} {helper.name}_{program.seed}({parameters or 'void'})".lstrip()


def stateful_body(helper, program):
    """A linear congruential generator, whose results are at most `STATEFUL_BOUND`."""
    state = spelling(helper.state, program) if helper.state else f"*{helper.pointer}"
    own = [definition(helper.state, program)] if helper.state and not helper.state.has_file_scope else []
    return [*own, f"{state} = {state} * 69069u + 1;", f"return {state} >> 28;"]
