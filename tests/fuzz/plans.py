"""The place where the fuzzer chooses an optimization plan."""


def plan_for(programs, source, compiler, flags):
    """The text of a plan for these programs, or None to leave all choices to the optimizer.

    `source` is their file, to be compiled by `compiler` with `flags`. The nests of a program are in the function
    `printer.kernel_name(program)`. Its directives must depend only on the program, as through
    `random.Random(program.seed)`, so that a failure in a batch comes back alone and while it is shrunk.
    """
    return None
