"""This module makes the jobs that `pace learn` needs, in the same way as `pace-cc` makes its own."""

from pace.compiler.training import TrainingFile
from pace.driver.analysis import make_job
from pace.driver.notes import noted_job
from pace.machine.model import Machine
from pace.toolchain import steps
from pace.toolchain.command import Command
from pace.toolchain.options import Options
from pace.toolchain.processes import run_step


class TrainingCompiler:
    """The training compiler implements the protocol `Compiler` of `pace.learn.train.compiler`."""

    def read(self, command: Command, machine: Machine | None) -> TrainingFile:
        (source,) = command.sources
        text = run_step("preprocessing", steps.preprocess(command, source)).decode("latin-1")
        options = Options()
        options.model, options.eager = "analytic", True
        job, _ = make_job(command, options, source.words[0], text, None)
        return TrainingFile(job._replace(machine=machine) if machine else job)

    def compiled_online(self, nest: str) -> TrainingFile | None:
        job = noted_job(nest)
        return TrainingFile(job) if job else None
