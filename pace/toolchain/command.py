"""This module parses a compiler's command line, and says whether PACE may optimize what it compiles."""

import os

from pace.toolchain import flags

_LANGUAGES = {
    suffix: language
    for language, suffixes in {
        "c": ".c",
        "c-header": ".h",
        "cpp-output": ".i",
        "c++": ".cc .cp .cxx .cpp .CPP .c++ .C .ii .cppm .hh .hpp .hxx .H",
        "assembler": ".s .S .sx",
        "another language": ".m .mi .mm .M .f .for .f90 .f95 .F .F90 .d .go .adb .ads .cu .cl .hip .ll .bc",
    }.items()
    for suffix in suffixes.split()
}
_LANGUAGE_NAMES = {
    "c-header": "a header to precompile",
    "cpp-output": "already preprocessed",
    "c++": "C++",
    "c++-header": "C++",
    "assembler": "assembly",
    "assembler-with-cpp": "assembly",
}


class Argument:
    """An argument is a flag with its value, or an input.

    `role` is one of those in `flags`. `language` is that of an input, and is "" for an input that goes to the linker.
    """

    __slots__ = ("language", "role", "words")

    def __init__(self, role: str, words: list[str], language: str = "") -> None:
        self.role = role
        self.words = words
        self.language = language

    def value(self, flag: str) -> str:
        """Returns the value of `flag`, whether it is attached to the flag or is the next word."""
        return self.words[1] if len(self.words) > 1 else self.words[0].removeprefix(flag)


class Command:
    """A command is a compiler with its classified arguments.

    `native` is the compiler with the arguments that belong to it. Response files in `arguments` are already expanded.
    """

    def __init__(self, native: list[str], arguments: list[str]) -> None:
        self.native = native
        self.arguments = _classify(arguments)
        self.sources = [argument for argument in self.arguments if argument.language]
        stages = self.words(flags.STAGE)
        #: The stage is "-S" or "-c", or "" for a command that links.
        self.stage = "-S" if "-S" in stages else "-c" if stages else ""
        outputs = self.having(flags.OUTPUT)
        self.output = outputs[-1].value("-o") if outputs else None
        levels = [flag for flag in self.switches() if flag.startswith("-O")]
        self.level = levels[-1] if levels else ""

    def having(self, *roles: str) -> list[Argument]:
        return [argument for argument in self.arguments if argument.role in roles]

    def words(self, *roles: str) -> list[str]:
        return [word for argument in self.having(*roles) for word in argument.words]

    def switches(self) -> list[str]:
        """Returns the flags that may change the meaning of the code, in order and without separate values."""
        plain = [argument.words for argument in self.having(flags.PLAIN)]
        # clang's front end gets these after all the others.
        last = [words[1] for words in plain if words[0] == "-Xclang"]
        return [words[0] for words in plain if words[0] != "-Xclang"] + last

    @property
    def compiles(self) -> bool:
        return bool(self.sources) and not self.having(flags.NO_CODE)

    @property
    def links(self) -> bool:
        linked = any(not argument.language.endswith("-header") for argument in self.having(flags.INPUT))
        return linked and not self.stage and not self.having(flags.NO_CODE)

    def output_of(self, source: Argument) -> str:
        """Returns the file in which the code of this source ends up."""
        if self.output is not None:
            return self.output
        return stem(source) + {"-c": ".o", "-S": ".s"}[self.stage] if self.stage else "a.out"


def stem(source: Argument) -> str:
    return os.path.splitext(os.path.basename(source.words[0]))[0]


def refusal(command: Command) -> str:
    """Returns the reason to pass a compile through to the native compiler, or "" if there is none."""
    for source in command.sources:
        name = source.words[0]
        if source.language != "c":
            return f"{name} is {_LANGUAGE_NAMES.get(source.language, 'not C')}"
        if name != "-" and not os.path.isfile(name):
            return f"{name} is not a regular file"
    if any("++" in os.path.basename(word) for word in command.native):
        return "the native compiler is a C++ compiler"
    for argument in command.having(*flags.REFUSALS):
        return flag_refusal(argument)
    if reason := level_refusal(command.level):
        return reason
    for argument in command.having(flags.PREPROCESSOR):
        if argument.words[0].startswith("-include"):
            header = argument.value("-include")
            if os.path.exists(header + ".gch") or os.path.exists(header + ".pch"):
                return f"-include {header} {flags.REFUSALS[flags.PRECOMPILED]}"
    return _output_refusal(command)


def flag_refusal(argument: Argument) -> str:
    return f"{' '.join(argument.words)} {flags.REFUSALS[argument.role]}"


def level_refusal(level: str) -> str:
    optimizes = level == "-Ofast" or (level[2:].isdecimal() and level[2:] not in "01")
    return "" if optimizes else f"PACE optimizes at -O2, -O3 and -Ofast, and this is {level or '-O0'}"


def unexpected_refusals(command: Command) -> list[str]:
    """Returns the refusals of flags that alone prevent optimization, and that the user may not intend to."""
    if level_refusal(command.level) or command.having(*flags.DELIBERATE):
        return []
    if any(source.language != "c" for source in command.sources):
        return []
    side_files = [] if command.stage else command.words(flags.SIDE_FILES)
    return [*map(flag_refusal, command.having(*flags.REFUSALS)), *map(_side_file_refusal, side_files)]


def _side_file_refusal(flag: str) -> str:
    return f"{flag} is followed only with -c or -S"


def _output_refusal(command: Command) -> str:
    """Returns a reason if the outputs cannot be replaced.

    PACE writes each output twice, and compiles the sources of a link to objects of its own.
    """
    output = command.output
    if output is not None and output != os.devnull:
        is_special = os.path.exists(output) and not os.path.isfile(output)
        if output == "-" or output.startswith(("/dev/std", "/dev/fd/", "/proc/")) or is_special:
            return f"the output {output} is not a regular file"
    if command.stage and len({stem(source) for source in command.sources}) < len(command.sources):
        return "two sources have the same output"
    if not command.stage and (side_files := command.words(flags.SIDE_FILES)):
        return _side_file_refusal(side_files[0])
    return ""


def _classify(arguments: list[str]) -> list[Argument]:
    classified = []
    language = "none"
    words = iter(arguments)
    for word in words:
        if word in flags.TAKES_VALUE:
            value = next(words, None)
            argument = Argument(flags.TAKES_VALUE[word], [word, value]) if value else Argument(flags.UNKNOWN, [word])
            if value and word in ("-Xclang", "-Xpreprocessor"):
                argument.role = flags.role_behind(word, value)
        elif word.startswith("-Wp,"):
            argument = Argument(_preprocessor_role(word.split(",")[1:]), [word])
        elif word.startswith("-") and word != "-":
            argument = Argument(flags.role_of(word), [word])
        elif word.startswith("@") or not word:
            argument = Argument(flags.UNKNOWN, [word])
        else:
            by_suffix = _LANGUAGES.get(word[word.rfind(".") :], "")
            argument = Argument(flags.INPUT, [word], by_suffix if language == "none" else language)
        if argument.role == flags.LANGUAGE:
            language = argument.value("-x")
        classified.append(argument)
    return classified


def _preprocessor_role(words: list[str]) -> str:
    """Returns the role of `-Wp,WORDS`, which is unknown unless all the words have the same one."""
    roles = set()
    rest = iter(words)
    for word in rest:
        if word in ("-MD", "-MMD") or word in flags.TAKES_VALUE:
            next(rest, None)
        roles.add(flags.TAKES_VALUE.get(word) or flags.role_of(word))
    return roles.pop() if roles in ({flags.DEPENDENCY}, {flags.PREPROCESSOR}) else flags.UNKNOWN
