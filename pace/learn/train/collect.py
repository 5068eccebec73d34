"""This module runs experiments within a time budget. Each leaves a file, so a later run resumes where this one ends."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from pace.ir.source import Declined
from pace.learn.corpus.generator import generated
from pace.learn.corpus.kernel import Kernel
from pace.learn.corpus.suite import SUITE
from pace.learn.train.compiler import Compiler
from pace.learn.train.errors import UnsuitableKernel
from pace.learn.train.experiment import BuildConfig, experiment
from pace.learn.train.measurements import Measurements, path_of, save
from pace.machine.model import Machine
from pace.machine.system import usable_cores
from pace.support.isolate import Fault
from pace.toolchain.native import NativeError
from pace.toolchain.processes import StepFailed, describe_fault

#: Only one worker times at once, so more workers than this would only wait.
_MOST_WORKERS = 4
#: An experiment that computes for longer is given up.
_CPU_SECONDS = 120
#: So many kernels are generated for each one of the suite.
_GENERATED = 3


class Task(NamedTuple):
    """A task is one kernel to time under one build configuration. Its name is that of its file of timings."""

    name: str
    kernel: Kernel
    config: BuildConfig


def kernels() -> Iterator[Kernel]:
    """Yields kernels without end. The families alternate, so that a short run has some of each."""
    suite = sorted(SUITE, key=lambda one: [k for k in SUITE if k.family == one.family].index(one))
    for number in count():
        yield from map(generated, range(number * _GENERATED, (number + 1) * _GENERATED))
        yield from suite[number : number + 1]


def usual_flags(machine: Machine) -> list[tuple[str, ...]]:
    """Returns the flags that users build with most. The first set occurs twice, to get half of the kernels."""
    tuned, narrower = ("-O3", "-march=native"), ("-O3", "-march=x86-64-v3")
    return [tuned, ("-O2",), tuned, narrower if machine.vector_isa == "avx512" else ("-O2",)]


def tasks(native: Sequence[str], family: str, flag_sets: Sequence[Sequence[str]]) -> Iterator[Task]:
    """Yields a task for each kernel. `family` names the native compiler, as in "gcc".

    A hash of the kernel's name picks its flags, and whether it is optimized for the measured machine.
    """
    for kernel in kernels():
        number = zlib.crc32(kernel.name.encode())
        flags = tuple(flag_sets[number % len(flag_sets)])
        config = BuildConfig(tuple(native), flags, is_unmeasured=number // len(flag_sets) % 3 == 0)
        yield Task(f"{kernel.name}.{family}-{zlib.crc32(os.fsencode(' '.join(flags))):08x}", kernel, config)


def collect(
    compiler: Compiler, waiting: Iterator[Task], folder: str, seconds: float, done: Callable[[Task], None]
) -> None:
    """Runs the tasks that have no file in `folder` yet, and calls `done` after each.

    An experiment that the budget cuts short leaves nothing, and is the next run's first.
    """
    end, context = time.monotonic() + seconds, multiprocessing.get_context("fork")
    running: dict[BaseProcess, Task] = {}
    fresh = (task for task in waiting if not os.path.exists(path_of(folder, task.name)))
    with tempfile.TemporaryDirectory(prefix="pace-learn-", ignore_cleanup_errors=True) as scratch:
        try:
            while time.monotonic() < end:
                while len(running) < min(usable_cores(), _MOST_WORKERS) and (task := next(fresh, None)):
                    running[worker := context.Process(target=_work, args=(compiler, task, folder, scratch))] = task
                    worker.start()
                if not running:
                    break
                wait([one.sentinel for one in running], min(end - time.monotonic(), 60))
                for one in [one for one in running if one.exitcode is not None]:
                    _record_exit(task := running.pop(one), one.exitcode or 0, folder)
                    done(task)
        finally:
            for one in (one for one in running if one.pid):
                with suppress(ProcessLookupError):
                    os.killpg(one.pid or 0, signal.SIGKILL)
                one.kill()
                one.join()


def _record_exit(task: Task, status: int, folder: str) -> None:
    if status < 0:
        reason = "it took too long" if status == -signal.SIGVTALRM else f"it died of {signal.Signals(-status).name}"
        save(folder, Measurements(task.name, task.kernel.family, reason))
    elif status:
        raise StepFailed(f"the experiment on {task.kernel.name} could not be made")


def _work(compiler: Compiler, task: Task, folder: str, scratch: str) -> None:
    """Runs one task. It needs a process of its own, since a kernel's libraries cannot be unloaded, and may crash."""
    os.setpgid(0, 0)
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
    try:
        try:
            with tempfile.TemporaryDirectory(dir=scratch) as own:
                measurements = experiment(compiler, task.name, task.kernel, task.config, own)
        except (UnsuitableKernel, Declined) as error:
            measurements = Measurements(task.name, task.kernel.family, str(error))
        except Fault as error:
            measurements = Measurements(task.name, task.kernel.family, f"a fault in PACE: {error}")
        except (OSError, NativeError, StepFailed):
            raise
        except Exception as error:
            measurements = Measurements(task.name, task.kernel.family, f"a fault in PACE: {describe_fault(error)}")
        save(folder, measurements)
    except (OSError, NativeError, StepFailed) as error:
        # A full disk or a broken compiler is not the kernel's fault, so the next run tries it again.
        sys.exit(f"pace learn: {error}")
