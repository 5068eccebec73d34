"""This module implements the option `--signatures` of `pace profile` and of `pace learn`."""

import os
from typing import Any

from pace.cli.destination import check_own_file, check_writable, save
from pace.cli.project import progress
from pace.learn.predict.signatures import HARDWARE, SIGNATURES, SIMULATED, SignatureModel, find_model, trained_path
from pace.runtime.profile.record import Recording
from pace.runtime.signatures import hardware, simulated
from pace.runtime.signatures.regions import INSTRUCTIONS, MISSES, Region, Usage, region_of, usages
from pace.runtime.signatures.rerun import Rerun
from pace.runtime.signatures.scaling import Scaling, own_scaling
from pace.support import codec
from pace.support.english import counted
from pace.support.errors import UsageError
from pace.toolchain.native import find_native

#: A region is hot if it takes this share of the time.
_LEAST_SHARE = 0.01
#: A region with fewer instructions in a second spent its time in system calls, or on work that was not repeated.
_LEAST_INSTRUCTION_RATE = 1e6


def usable_model() -> SignatureModel:
    """Returns the model for this machine, or raises `UsageError` if its events cannot be counted."""
    model = find_model(os.path.exists(trained_path(HARDWARE)) and hardware.is_available())
    if model.source == SIMULATED:
        simulated.find_valgrind()
    return model


def signatures_of(
    profile: dict[str, Any], recording: Recording, model: SignatureModel, input_offset: int | None
) -> list[dict[str, Any]]:
    """Runs the command again, and returns the signatures of its hot regions. A failure is a `UsageError`."""
    regions, total, say = usages(profile), profile["sampled_seconds"], progress("profile")
    hot = {region: usage for region, usage in regions.items() if usage.seconds > _LEAST_SHARE * total}
    if recording.status < 0:
        raise UsageError("a signal ended the command")
    if not hot:
        raise UsageError("no function or nest has enough samples; the program may be too short, stripped or static")
    rerun = Rerun(recording.command, recording.status, input_offset)
    scaling = own_scaling(find_native(os.environ)).corrected(model.corrections)
    manner = "without its output" + " or input" * (input_offset is None) + "; Ctrl-C skips that"
    if model.source == SIMULATED:
        say(f"running the command twice more in Valgrind's simulation, about 100 times more slowly, {manner}")
        found = simulated.count(rerun, scaling.capacities, hot, recording.probed)
    else:
        events = [*model.events, *MISSES]
        say(f"running the command {counted(len(hardware.groups(events)), 'more time')} with counters, {manner}")
        found = hardware.count(rerun, events)
    names = {region_of(nest): nest["name"] for nest in profile["nests"]}
    signatures = [
        {"name": names.get(region, ""), "share": usage.seconds / total}
        | _signature(region, usage, found[region], model, scaling)
        for region, usage in hot.items()
        if region in found and found[region].events[INSTRUCTIONS] > _LEAST_INSTRUCTION_RATE * usage.seconds
    ]
    if not signatures:
        raise UsageError(f"the hot regions ran next to no instructions when the command was repeated{rerun.hint}")
    return sorted(signatures, key=lambda one: -one["share"])


def _signature(region: Region, timed: Usage, rerun: Usage, model: SignatureModel, scaling: Scaling) -> dict[str, Any]:
    calls = timed.calls or rerun.calls or 1
    return region._asdict() | {
        "pattern": model.pattern(rerun.events),
        "level": scaling.level(rerun.events),
        "threads": scaling.threads({name: n / calls for name, n in rerun.events.items()}, timed.seconds / calls),
        "cores": scaling.machine.cores,
        "source": model.source,
        "events": dict(rerun.events),
    }


def learn(output: str | None) -> list[str]:
    """Trains and stores the model of signatures, and returns the lines of its evaluation."""
    from pace.learn.train import patterns, signatures  # A profile needs no scikit-learn.

    if output is not None:
        check_writable("--output", output)
        check_own_file("--output", output, b'{"pace-signatures"', b"")
    compiler, say = find_native(os.environ), progress("learn")
    source, scaling = HARDWARE if hardware.is_available() else SIMULATED, own_scaling(compiler)
    examples = patterns.collect(compiler, source, scaling.capacities, say)
    say("training")
    model, right = signatures.fit_classifier(examples, source), signatures.classify_unseen(examples, source)
    offered = signatures.offered_events(examples, source)
    lines = [
        f"It keeps {len(model.events)} of {len(offered)} {source} events: {', '.join(model.events)}.",
        f"It classifies {signatures.accuracy(right):.1%} of {len(right)} runs of unseen kernels correctly.",
    ]
    # A model for another file may go to other machines, which this one's timings would mislead.
    if output is None:
        say("timing the kernels with threads")
        try:
            timings = patterns.time_teams(compiler, examples, scaling.capacities)
            model = model._replace(corrections=signatures.fit_corrections(timings, scaling))
            lines += signatures.thread_lines(timings, scaling)
        except UsageError as error:
            say(f"the thread model stays untrained: {error}")
    path = output or trained_path(source)
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    save(path, codec.encode(SIGNATURES, {"about": lines, **model.members()}).decode())
    return [*lines, f"The new model is in {path}."]
