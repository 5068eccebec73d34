"""This module keeps track of what one run of `pace-cc` must release however it ends."""

import os

from pace.toolchain import jobserver, processes


class NativeFailed(BaseException):
    """The user's own command failed, and has said why. No handler of PACE's faults may catch this."""

    def __init__(self, status: int) -> None:
        self.status = status


class Session:
    """A session holds the native compile, a job slot and the scratch files of one run."""

    def __init__(self) -> None:
        #: This is a copy of standard input, if that is a source.
        self.stdin: bytes | None = None
        #: The user's own command has succeeded, and none of its outputs is being replaced.
        self.outputs_are_whole = False
        self._child: int | None = None
        self._slot: jobserver.Slot | None = None
        self._folders: list[str] = []

    def start_native(self, command: list[str]) -> None:
        """Starts the user's own command. It runs beside this process if there is a slot, and is waited for if not."""
        self._slot = jobserver.borrow(os.environ.get("MAKEFLAGS", ""))
        self._child = processes.start(command) if self.stdin is None else processes.start_fed(command, self.stdin)
        if self._slot is None:
            self.finish_native()

    def finish_native(self) -> None:
        """Waits for the user's own command, and raises `NativeFailed` if it failed."""
        if self._child is None:
            return
        status = processes.wait(self._child)
        self._child = None
        if self._slot is not None:
            self._slot.release()
        if status:
            raise NativeFailed(status)
        self.outputs_are_whole = True

    def scratch(self, name: str) -> str:
        """Returns the path for a file of this name, alone in a private folder."""
        for place in filter(None, (os.environ.get("TMPDIR"), "/tmp")):
            try:
                return os.path.join(self._folder_in(place), name)
            except OSError:
                continue
        return os.path.join(self._folder_in(os.curdir), name)

    def _folder_in(self, place: str) -> str:
        folder = os.path.abspath(os.path.join(place, f"pace-{os.urandom(8).hex()}"))
        self._folders.append(folder)
        os.mkdir(folder, 0o700)
        return folder

    def write_scratch(self, name: str, data: bytes) -> str:
        path = self.scratch(name)
        with open(path, "wb") as stream:
            stream.write(data)
        return path

    def close(self) -> None:
        if self._slot is not None:
            self._slot.release()
        for folder in filter(os.path.isdir, self._folders):
            for name in os.listdir(folder):
                os.unlink(os.path.join(folder, name))
            os.rmdir(folder)
        self._folders.clear()
