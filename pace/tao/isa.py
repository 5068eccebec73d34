"""This module chooses and describes the vector unit that a nest is compiled for."""

from __future__ import annotations

from pace.machine.model import Machine
from pace.support.records import Frozen
from pace.toolchain.target import Target

_X86 = ("x86_64", "i386")
#: This maps an instruction set to its vector width in bytes and the CPU features that a run-time check must find.
_SETS: dict[str, tuple[int, tuple[str, ...]]] = {
    "avx512": (64, ("avx512f", "avx512vl", "avx512bw", "avx512dq")),
    "avx2": (32, ("avx2",)),
    "sse2": (16, ()),
    "neon": (16, ()),
    "generic": (16, ()),
}


class VectorUnit(Frozen, frozen=True):
    """A vector unit is one instruction set, with the target and the machine for which its code is made and costed."""

    name: str
    bytes: int
    registers: int
    #: These CPU features go beyond the user's flags. The code that uses them sits behind a run-time check.
    extra_features: tuple[str, ...]
    target: Target
    machine: Machine

    def masks(self, element_bits: int, lanes: int) -> bool:
        """Returns whether the unit can load and store some lanes of such a vector, and leave the others'
        memory alone.
        """
        fits = 128 <= element_bits * lanes <= 8 * self.bytes
        return fits and (self.name == "avx512" or (self.name == "avx2" and element_bits >= 32))


def width_of(name: str) -> int:
    """Returns the width of an instruction set's vectors, in bytes."""
    return _SETS.get(name, _SETS["generic"])[0]


def available(target: Target) -> list[str]:
    """Returns the instruction sets that a plan may name for this target."""
    names = [name for name in _SETS if name in target.features]
    if target.architecture == "x86_64" and target.may_widen and "sse2" in target.features:
        names += [name for name in ("avx512", "avx2") if name not in names]
    return [*(name for name in names if width_of(name) <= target.vector_bytes), "generic"]


def default_name(target: Target, machine: Machine) -> str:
    """Returns the instruction set to use if the plan names none.

    Flags that switch AVX2 on say what the user wants. Plainer ones get the best that the described machine has.
    """
    names = available(target)
    if "avx512" in target.features and "avx512" in names:
        return "avx2" if machine.vector_isa == "avx2" and machine.source == "measured" else "avx512"
    if "avx2" not in target.features and machine.vector_isa in names:
        return machine.vector_isa
    return "avx2" if machine.vector_isa == "avx512" and "avx2" in names else names[0]


def narrower_unit(unit: VectorUnit) -> VectorUnit | None:
    """Returns the AVX2 unit that may stand in for an AVX-512 one, or None if there is none."""
    is_allowed = unit.name == "avx512" and "avx2" in available(unit.target)
    return vector_unit("avx2", unit.target, unit.machine) if is_allowed else None


def native_name(target: Target) -> str:
    """Returns the instruction set that the native compiler vectorizes for. It avoids AVX-512 unless told otherwise."""
    allowed = (name for name in ("avx2", "sse2", "neon") if width_of(name) <= target.vector_bytes)
    return next((name for name in allowed if name in target.features), "generic")


def vector_unit(name: str, target: Target, machine: Machine) -> VectorUnit:
    width, features = _SETS[name]
    registers = 8 if target.architecture == "i386" else 32 if name in ("avx512", "neon") else 16
    if name == machine.vector_isa and target.architecture != "i386":
        registers = min(registers, machine.live_vectors)
    extra = features if target.architecture in _X86 and name not in target.features else ()
    return VectorUnit(name, width, registers, extra, target, machine)
