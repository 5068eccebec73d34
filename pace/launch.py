"""The scripts in `launchers/` call this module, which restores the user's environment and runs a command."""

import os
import sys

#: Each command is the function `main` of its module.
COMMANDS = {
    "pace": "pace.cli.main",
    "pace-cc": "pace.driver.main",
    "pace-characterize": "pace.cli.characterize",
    "pace-gcc-ar": "pace.driver.archivers",
    "pace-gcc-ranlib": "pace.driver.archivers",
    "pace-llvm-ar": "pace.driver.archivers",
    "pace-llvm-ranlib": "pace.driver.archivers",
}


def launch(folder: str) -> None:
    """Runs the command that the first argument names. `folder` holds the launchers."""
    name = sys.argv[1] if sys.argv[1:] else ""
    if name not in COMMANDS:
        sys.exit(f"pace-launch: error: this is a part of PACE's commands; run one of {', '.join(COMMANDS)}")
    sys.argv[:2] = [os.path.join(folder, name)]
    ignored = os.environ.get("PACE_IGNORED") if (name, *sys.argv[1:2]) == ("pace", "run") else None
    _restore_environment()
    if ignored:
        os.environ["PACE_IGNORED"] = ignored
    if (name, *sys.argv[1:3]) == ("pace", "run", "--") and any(sys.argv[3:4]):
        # A job without options is spared the parser, whose imports would double its start.
        from pace.runtime.share.launch import become

        sys.exit(become(sys.argv[3:]))
    sys.exit(__import__(COMMANDS[name], fromlist=["main"]).main())


def _restore_environment() -> None:
    """Undoes the shell's changes, from the script's copy. There is no copy if it is too large for one variable."""
    if not (copy := os.environb.get(b"PACE_ENVIRONMENT")):
        return
    from binascii import a2b_base64

    for name in filter(None, list(os.environb)):
        del os.environb[name]
    for entry in a2b_base64(copy).split(b"\0"):
        name, equals, value = entry.partition(b"=")
        if name and equals:
            os.environb.setdefault(name, value)
