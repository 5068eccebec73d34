"""These functions derive PACE's own commands from the user's. None prints a warning or writes a dependency file."""

from pace.toolchain import flags, response
from pace.toolchain.command import Argument, Command

LIST_MACROS = ("-w", "-E", "-dM", "-x", "c", "-")
TEXT = ("-x", "cpp-output")


def preprocess(command: Command, source: Argument, *extra: str) -> list[str]:
    # `-gsplit-dwarf` turns debug information on in some compilers, and that adds a line marker.
    debug = [flag for flag in command.words(flags.SIDE_FILES) if flag.startswith("-g")]
    settings = [*command.words(flags.PLAIN, flags.PREPROCESSOR), *debug]
    return response.fit(command.native, [*settings, *extra, "-w", "-E", "-x", "c", *source.words])


def list_macros(command: Command, *extra: str) -> list[str]:
    return response.fit(command.native, [*command.words(flags.PLAIN), *extra, *LIST_MACROS])


def compile_settings(command: Command, extra: tuple[str, ...]) -> list[str]:
    """Returns the flags for preprocessed text. Macros have had their effect, and clang would expand its own again."""
    return [*command.words(flags.PLAIN, flags.SIDE_FILES), *extra, "-undef", "-w", command.stage or "-c"]


def compile_text(command: Command, extra: tuple[str, ...], path: str, output: str) -> list[str]:
    settings = compile_settings(command, extra)
    return response.fit(command.native, [*settings, *TEXT, path, "-o", output])


def link(command: Command, objects: dict[Argument, str]) -> list[str]:
    """Returns the user's link command, with objects in the place of some sources."""
    words = []
    for argument in command.arguments:
        if argument in objects:
            words.append(objects[argument])
        elif argument.language:
            words += ["-x", "c", *argument.words, "-x", "none"]
        elif argument.role not in (flags.DIAGNOSTIC, flags.DEPENDENCY, flags.LANGUAGE):
            words += argument.words
    return response.fit(command.native, [*words, "-w"])
