"""This module implements `pace partition --emit`, which writes the units as C files, with a plan and a Makefile."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

from tqdm import tqdm

from pace.aap import planning
from pace.aap.application import Application
from pace.aap.facts.calls import Calls
from pace.aap.facts.index import Index, Kind
from pace.aap.facts.intervals import Intervals
from pace.aap.facts.layouts import layouts_of
from pace.aap.facts.padding import padded
from pace.aap.facts.rewriting import replaced, text_hash
from pace.aap.merge import merged
from pace.aap.program.division import Division, as_source
from pace.aap.program.graph import Node
from pace.aap.program.scan import preprocessed
from pace.aap.units.cluster import KINDS, Unit
from pace.cfront import limits
from pace.plan.facts import Apart, Assume, Source
from pace.plan.model import Section
from pace.plan.storage import PlanFile
from pace.support.errors import UsageError
from pace.support.files import write_atomically
from pace.support.records import replace
from pace.tao.emit import declarations
from pace.toolchain import flags, processes
from pace.toolchain.command import Command
from pace.toolchain.preprocess import descriptive_flags, preprocess_in

PLAN = "units.plan"
_MARK = "# Written by `pace partition --emit`, which may overwrite any file in this folder.\n"


class _UnitFile(NamedTuple):
    """A unit file holds one program unit, and is named `stem`.c."""

    unit: Unit
    stem: str
    settings: list[str]
    names: dict[str, str]


def check_folder(folder: str) -> None:
    """Raises `UsageError` unless the folder is new, is empty, or was written by `--emit`."""
    try:
        if os.path.lexists(folder) and os.listdir(folder):
            with open(os.path.join(folder, "Makefile"), "rb") as stream:
                if stream.readline(200) != _MARK.encode():
                    raise FileNotFoundError
    except FileNotFoundError:
        raise UsageError(f"--emit would write among the files in {folder}; name a new or empty folder") from None
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from None


def emit(application: Application, folder: str) -> list[str]:
    """Writes the units and returns notes for the user. It may raise `OSError`, `PlanError` or `UsageError`."""
    emitter = _Emitter(application, os.path.abspath(folder))
    if not os.path.exists(os.path.join(folder, "Makefile")):
        emitter.write("Makefile", _MARK)  # So that a run that is cut short can be repeated.
    units: dict[str, list[Unit]] = {}
    for unit in application.units:
        units.setdefault(unit.file, []).append(unit)
    for file, stem in tqdm(_stems(list(units)).items(), unit=" files", desc="Writing", leave=False, disable=None):
        with limits.headroom():
            emitter.file(file, stem, units[file])
    plan, plan_file = emitter.plan(), PlanFile(os.path.join(folder, PLAN))
    plan_file.write(merged(plan_file.document, plan, [file.name for file in plan.sections], plan_file.folder))
    emitter.write("Makefile", "".join(f"{line}\n" for line in emitter.makefile()))
    return emitter.notes


def _stems(files: list[str]) -> dict[str, str]:
    """Gives each file a distinct name that make and the shell take as it is. A name never holds a dot."""
    plain = {file: re.sub(r"[^\w]", "_", os.path.splitext(os.path.basename(file))[0], flags=re.ASCII) for file in files}
    counts = Counter(stem.lower() for stem in plain.values())
    numbered = enumerate(plain.items(), 1)
    return {file: stem if counts[stem.lower()] == 1 else f"{stem}-{number}" for number, (file, stem) in numbered}


def _suffix(stem: str, index: Index) -> str:
    """Returns the suffix for a file's shared statics.

    The units of another run may have the same stem. If they also define the same names, they cannot be linked with
    these anyway.
    """
    defined = {name for item in index.items if item.kind is not Kind.DECLARATION for name in item.names}
    return declarations.shared_static_suffix(crc32(" ".join([stem, *sorted(defined - index.statics)]).encode()))


class _Emitter:
    """The emitter writes the files of one output folder, and remembers them for the plan and the Makefile."""

    def __init__(self, application: Application, folder: str) -> None:
        self.application, self.folder = application, folder
        self.written: dict[str, list[_UnitFile]] = {}
        self.notes: list[str] = []

    def write(self, name: str, text: str, encoding: str = "utf-8") -> None:
        """Writes a file unless it has this text already. It then keeps its date, so that make leaves it alone."""
        path, data = os.path.join(self.folder, name), text.encode(encoding, "surrogateescape")
        if os.path.isfile(path):
            with open(path, "rb") as stream:
                if stream.read() == data:
                    return
        write_atomically(path, data)

    def file(self, file: str, stem: str, units: list[Unit]) -> None:
        """Writes the units of one source file, or the whole file if one of its parts would not compile."""
        entry = self.application.entries[file]
        settings = [word for one in entry.flags if one.role != flags.PREPROCESSOR for word in one.words]
        # The preprocessor has converted the text already.
        settings = [word for word in settings if not word.startswith("-finput-charset=")]
        index = self._index(file, is_needed=len(units) > 1)
        if isinstance(index, Index) and len(units) > 1:
            wanted = {name: number for number, unit in enumerate(units) for name in unit.functions}
            texts, names = Division(index).parts(wanted, len(units), _suffix(stem, index))
            if not (
                problem := next(filter(None, (_compile_error(entry.native, settings, text) for text in texts)), "")
            ):
                self.written[file] = [_UnitFile(unit, f"{stem}.{unit.name}", settings, names) for unit in units]
                for written, text in zip(self.written[file], texts, strict=True):
                    self.write(f"{written.stem}.c", text, "latin-1")
                return
            self.notes.append(f"{file} stays one unit, since a part of it would not compile: {problem}")
        need = min((unit.need for unit in units), key=KINDS.index)
        whole = Unit(
            file, "", need, tuple(name for unit in units for name in unit.functions), sum(u.size for u in units)
        )
        self.written[file] = [_UnitFile(whole, stem, settings, {})]
        self.write(f"{stem}.c", as_source(index.text if isinstance(index, Index) else index), "latin-1")

    def _index(self, file: str, *, is_needed: bool) -> Index | str:
        """Returns the file with its arrays padded: as an index if one is needed, and otherwise as text."""
        application = self.application
        text, target = preprocessed(application.entries[file])
        paddings = [one for one in application.paddings if any(name == file for name, _ in one.group.members)]
        if paddings:
            calls = Calls(index := Index(text, target))
            if layouts_of(calls, Intervals(calls)) != application.files[file].layouts:
                raise UsageError(f"{file} changed while it was being analysed; run the command again")
            members = [([m for name, m in one.group.members if name == file], one.amounts) for one in paddings]
            text = replaced(text, (change for some, amounts in members for change in padded(index, some, amounts)))
        return Index(text, target) if is_needed else text

    def plan(self) -> Section:
        application = self.application
        everything = {f"{written.stem}.c": written for some in self.written.values() for written in some}
        file_of = {Node(one.unit.file, name): file for file, one in everything.items() for name in one.unit.functions}
        exports = planning.exports(application, file_of.__getitem__)

        def source(file: str) -> Source:
            native = application.entries[everything[file].unit.file].native
            settings = descriptive_flags(Command([], everything[file].settings))
            return Source(
                file, text_hash(preprocess_in(self.folder, native, settings, file)), ".", file, tuple(settings)
            )

        sections = []
        for file, written in everything.items():
            inner = [
                _moved(one, written)
                for one in planning.function_sections(application, written.unit, file_of.__getitem__)
            ]
            section = planning.unit_section(written.unit, "file", file, inner)
            sections.append(planning.with_sources(replace(section, facts=tuple(exports.get(file, ()))), source))
        return planning.whole_plan(application, sections)

    def makefile(self) -> Iterator[str]:
        """Yields the Makefile's lines. Each source still gives one object, for the user's own link commands."""
        application = self.application
        objects = {file: f"{some[0].stem.partition('.')[0]}.o" for file, some in self.written.items()}
        mains = [node.file for node in application.graph.mains]
        programs = {file: objects[file].removesuffix(".o") + ".out" for file in mains}
        library = " ".join(name for file, name in objects.items() if file not in mains)
        yield _MARK.rstrip()
        yield f"CC = pace-cc {_word(next(iter(application.entries.values())).native[0])}"
        yield "LDLIBS = -lm"
        yield f"export PACE_FLAGS += --pace-plan={PLAN}"
        yield f"\n.SUFFIXES:\n.PHONY: all clean\nall: {' '.join(programs.values())} libunits.a"
        yield f"\nclean:\n\trm -f *.o libunits.a {' '.join(programs.values())}"
        yield f"\nlibunits.a: {library}\n\trm -f $@\n\t$(AR) rcs $@ $^"
        for file, program in programs.items():
            # An archive would leave out an object that only has a constructor.
            inputs = library if len(programs) == 1 else "libunits.a"
            settings = _words(self.written[file][0].settings)
            yield f"\n{program}: {objects[file]} {inputs}\n\t$(CC) {settings} $(LDFLAGS) -o $@ $^ $(LDLIBS)"
        for file, some in self.written.items():
            if len(some) > 1:
                machine = _words([word for word in some[0].settings if word.startswith(("-m", "--target=", "-flto"))])
                parts = " ".join(f"{written.stem}.o" for written in some)
                yield f"\n{objects[file]}: {parts}\n\t$(CC) {machine} -r -nostdlib -o $@ $^"
            for written in some:
                yield f"\n{written.stem}.o: {written.stem}.c {PLAN}"
                yield f"\t$(CC) {_words(written.settings)} -w $(CFLAGS) -c -o $@ $<"


def _moved(function: Section, written: _UnitFile) -> Section:
    """Adapts a function's section to its unit.

    A unit is a snapshot, so its constants cannot go stale. Its callers may now be in other units, where they prove
    nothing about aliasing.
    """
    facts = [replace(fact, files=()) if isinstance(fact, Assume) else fact for fact in function.facts]
    kept = (fact for fact in facts if not (isinstance(fact, Apart) and written.unit.name))
    return replace(function, name=written.names.get(function.name, function.name), facts=tuple(kept))


def _compile_error(native: tuple[str, ...], settings: list[str], text: str) -> str:
    command = [*native, *settings, "-w", "-fsyntax-only", "-x", "c", "-"]
    done = subprocess.run(command, input=text.encode("latin-1"), capture_output=True, env=processes.step_environment())
    return processes.cause_of(done.returncode, done.stderr) if done.returncode else ""


def _words(words: list[str]) -> str:
    return " ".join(map(_word, words))


def _word(word: str) -> str:
    if "\n" in word:
        raise UsageError(f"a Makefile cannot hold the flag {word!a}")
    return shlex.quote(word).replace("$", "$$")
