"""These records go into the optimization of one file, and come out of it. They are plain data, and cheap to import."""

from typing import NamedTuple

from pace.learn.predict.source import Source
from pace.machine.model import Machine
from pace.runtime.profile.feedback import Observation
from pace.toolchain.target import Target
from pace.toolchain.vectorizer import Vectorizer


class Neighbour(NamedTuple):
    """A neighbour is a file that the plan's facts came from, as it is now."""

    #: What the plan calls it.
    name: str
    #: Its preprocessed text, or why there is none.
    text: str = ""
    problem: str = ""
    #: Whether it is the file that is being compiled.
    is_own: bool = False
    #: The file and its headers, but for the system's.
    paths: tuple[str, ...] = ()


class Job(NamedTuple):
    """A job is one preprocessed file, with all the settings and data on which its optimization depends."""

    #: The source file as the command line names it.
    source: str
    #: Its preprocessed text, with line markers, decoded as Latin-1 so that every byte survives.
    text: str
    target: Target
    machine: Machine
    #: The plan to follow: its name for messages, and its text.
    plan_name: str = ""
    plan_text: str = ""
    #: `--pace-parallel`: nests may get threads that the source does not ask for.
    parallel: bool = False
    #: Whether every loop gets a remark, also those that the pre-filter rules out.
    thorough: bool = False
    #: `--pace-eager`: skip the tests of profit, at compile time and at run time.
    eager: bool = False
    #: `--pace-effort`: this names the limits in `pace.compiler.effort`.
    effort: str = "default"
    #: `--pace-trace`: each nest writes `pace: NAME fast` or `pace: NAME original` to standard error as it runs.
    trace: bool = False
    #: `--pace-profile`: each nest records its calls, sizes and paths.
    profile: bool = False
    #: `--pace-online`: nests tune themselves as they run.
    online: bool = False
    #: `--pace-feedback`: what a profile says of the nests.
    feedback: tuple[Observation, ...] = ()
    neighbours: tuple[Neighbour, ...] = ()
    #: The learned models, unless the analytical one is to make every choice.
    models: Source | None = None
    #: This tells what the native compiler does with the original loops. Without it, the cost model guesses.
    vectorizer: Vectorizer | None = None


class Provenance(NamedTuple):
    """The provenance tells which model made a nest's choices."""

    #: Each decision that the learned models made, and whether it differs from the analytical model's.
    learned: tuple[tuple[str, bool], ...] = ()
    #: Why they made none, or "".
    fallback_reason: str = ""
    #: The likeliest time and the ends of its range, at these sizes; or nothing.
    seconds: tuple[float, ...] = ()
    sizes: tuple[tuple[str, int], ...] = ()


class Remark(NamedTuple):
    """A remark tells what happened to one nest. File names are decoded as the file system's."""

    file: str
    line: int
    column: int
    function: str
    nest: str
    #: "optimized" or "kept".
    status: str
    reason: str = ""
    advice: str = ""
    transforms: tuple[str, ...] = ()
    #: Whether the nest was kept because of a fault in PACE; `reason` says which.
    failed: bool = False
    #: The nest's section of the plan, and the C that was generated for it.
    plan: str = ""
    code: str = ""
    #: None if the nest never reached a model.
    provenance: Provenance | None = None
    #: The name of the reason's kind in `pace.ir.reasons`, or "". Code tests this, and never the text.
    kind: str = ""
    #: Whether it comes from the SPMD vectorizer, and so concerns one loop and has no directives.
    is_loop: bool = False
    #: Such a loop ends in this line.
    last_line: int = 0


class Part(NamedTuple):
    """A part is the generated C of one nest, and where it goes. Any subset of a file's parts can be spliced in."""

    #: The first fields of the nest's `Remark`: file, line, column, function and name.
    place: tuple[str, int, int, str, str]
    #: Offsets in the text: of the nest's function, and of the nest's two ends.
    function_start: int
    span: tuple[int, int]
    #: These four, and the accessors, are the fields of a `FastPath`.
    shared: tuple[str, ...]
    functions: str
    before: str
    after: str
    #: Further definitions at file scope, each with its offset.
    accessors: tuple[tuple[int, str], ...]
    has_threads: bool
    #: The loop's pragmas between these offsets are removed.
    erased: tuple[int, int] = (0, 0)
    #: This stands before them.
    opening: str = ""


class FileResult(NamedTuple):
    """This is what the optimizer made of a job."""

    #: The preprocessed text with the optimized nests spliced in, or None if there are none.
    text: str | None
    #: The same, for people: generated lines carry no line markers.
    readable: str
    remarks: tuple[Remark, ...]
    #: The plan that was followed, with every choice recorded.
    plan: str
    #: Whole diagnostic lines about the plan, for standard error.
    warnings: tuple[str, ...] = ()
    #: Flags that compiling `text` needs besides the user's.
    flags: tuple[str, ...] = ()
    #: What was spliced into `text`.
    parts: tuple[Part, ...] = ()
