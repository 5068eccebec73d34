"""`pace-gcc-ar`, `pace-gcc-ranlib`, `pace-llvm-ar` and `pace-llvm-ranlib` each run the native compiler's own tool.

CMake takes the `pace-` of `pace-cc` for a toolchain's prefix, and link-time optimization fails unless it finds these.
"""

import os
import shutil
import sys

from pace.toolchain import environment, processes
from pace.toolchain.native import NativeError


def main() -> int:
    name = os.path.basename(sys.argv[0])
    environment.keep_exit_statuses()
    try:
        native, _ = environment.choose_native([])
        environment.enter(native)
        program = _find(native, name.removeprefix("pace-"))
        os.execv(program, [program, *sys.argv[1:]])
    except (NativeError, OSError, processes.StepFailed) as error:
        print(f"{name}: error: {error}", file=sys.stderr)
        return 1


def _find(native: list[str], tool: str) -> str:
    folder, compiler = os.path.split(os.path.realpath(native[-1]))
    prefix, is_gcc, suffix = compiler.rpartition("gcc")
    # The `gcc-ar` of `aarch64-linux-gnu-gcc-12` is `aarch64-linux-gnu-gcc-ar-12`.
    if is_gcc and (beside := shutil.which(prefix + tool + suffix, path=folder)):
        return beside
    for name in (tool, tool.partition("-")[2]):
        answer = processes.run_step(f"asking for {name}", [*native, f"-print-prog-name={name}"])
        if found := shutil.which(os.fsdecode(answer).strip()):
            return found
    raise NativeError(f"the native compiler {native[-1]} has no {tool}")
