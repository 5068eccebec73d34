"""This module finds, by bisection, the nests whose generated C makes a step fail."""

from collections.abc import Callable, Mapping, Sequence

from pace.compiler.job import Part
from pace.driver import analysis
from pace.driver.libm import NeedsLibm
from pace.driver.unit import Unit
from pace.ir.reasons import Reason, Why
from pace.toolchain.processes import StepFailed

_Suspect = tuple[Unit, Part]


def drop_culprits(units: Sequence[Unit], step: Callable[[], None], failure: StepFailed) -> None:
    """Takes out of the units' results the parts on which `step` fails, and no others, after it has failed once.

    Raises `StepFailed` if no nest is to blame.
    """
    whole = {unit: (unit.job, unit.result) for unit in units if unit.job and unit.result}
    suspects = [(unit, part) for unit, (_, outcome) in whole.items() for part in outcome.parts]
    if not suspects:
        raise failure
    faults_of = dict[Unit, dict[Part, Reason]]()

    def leave_out(faults: Mapping[_Suspect, Reason]) -> None:
        for unit, (job, outcome) in whole.items():
            own = {part: fault for (owner, part), fault in faults.items() if owner is unit}
            if own != faults_of.get(unit, {}):
                unit.result, faults_of[unit] = analysis.result_without(job, outcome, own), own

    def fault_with(chosen: Sequence[_Suspect]) -> Reason | None:
        leave_out({suspect: _reason_for(failure) for suspect in suspects if suspect not in chosen})
        try:
            step()
        except StepFailed as error:
            return _reason_for(error)
        return None

    if fault_with([]):
        leave_out({})
        raise failure
    leave_out(_culprits(suspects, _reason_for(failure), fault_with))


def _reason_for(failure: StepFailed) -> Reason:
    return Why.NEEDS_LIBM() if isinstance(failure, NeedsLibm) else Why.INTERNAL_ERROR(str(failure))


def _culprits(
    suspects: list[_Suspect], first_fault: Reason, fault_with: Callable[[Sequence[_Suspect]], Reason | None]
) -> dict[_Suspect, Reason]:
    """Each group is tried beside all that have passed, so of two nests that only fail together the first stays."""
    passed, culprits = list[_Suspect](), dict[_Suspect, Reason]()
    groups: list[tuple[list[_Suspect], Reason | None]] = [(suspects, first_fault)]
    while groups:
        group, fault = groups.pop()
        if not (fault := fault or fault_with(passed + group)):
            passed += group
        elif len(group) == 1:
            culprits[group[0]] = fault
        else:
            middle = len(group) // 2
            groups += [(group[middle:], None), (group[:middle], None)]
    return culprits
