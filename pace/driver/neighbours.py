"""This module preprocesses the other files from which a plan's facts about a source came."""

import os

from pace.cfront.lines import files_of
from pace.compiler.job import Neighbour
from pace.plan.errors import PlanError
from pace.plan.facts import Source
from pace.plan.parse import parse_plan
from pace.plan.settings import facts_for
from pace.support.errors import PlanRejected
from pace.toolchain import flags, processes
from pace.toolchain.command import Command
from pace.toolchain.preprocess import DESCRIPTIVE, descriptive_flags, preprocess_in


def read_neighbours(command: Command, plan: str, plan_text: str, source: str) -> tuple[Neighbour, ...]:
    """Returns the text of each file that the plan's `source` facts name, or the reason why it cannot be had."""
    try:
        facts = facts_for(parse_plan(plan_text, plan), source)
    except PlanError as error:
        raise PlanRejected(str(error)) from None
    plain = [one.words for one in command.having(flags.PLAIN)]
    toolchain = [word for words in plain if not words[0].startswith((*DESCRIPTIVE, "-g")) for word in words]
    neighbours = []
    for fact in dict.fromkeys(fact for _, fact in facts if isinstance(fact, Source)):
        folder = os.path.join(os.path.dirname(os.path.realpath(plan)), fact.folder)
        path = os.path.join(folder, fact.spelling)
        if not os.path.isfile(path):
            neighbours.append(Neighbour(fact.name, problem=f"{fact.name} is gone"))
        elif os.path.realpath(path) == os.path.realpath(source):
            neighbours.append(Neighbour(fact.name, is_own=True))
        elif descriptive_flags(Command([], list(fact.flags))) != list(fact.flags):
            neighbours.append(Neighbour(fact.name, problem=f"a plan may not give those flags for {fact.name}"))
        else:
            try:
                text = preprocess_in(folder, command.native, [*toolchain, *fact.flags], fact.spelling)
            except processes.StepFailed as error:
                neighbours.append(
                    Neighbour(fact.name, problem=f"{fact.name}: {error}", paths=(os.path.realpath(path),))
                )
            else:
                neighbours.append(Neighbour(fact.name, text, paths=files_of(text, folder)))
    return tuple(neighbours)
