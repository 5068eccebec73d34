"""Trials on the workers of a Dask cluster. Each machine works in its own copy of the current folder."""

from __future__ import annotations

import io
import os
import shutil
import signal
import socket
import tarfile
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

from pace.runtime.tune.trial import Order, Result, Setup, cpu_name, perform
from pace.support.errors import UsageError

MAX_FOLDER_BYTES = 256 << 20
#: How long to wait for the scheduler, and for a worker when there is none.
CONNECT_SECONDS, WORKER_SECONDS = 10, 60
_POLL_SECONDS = 0.05
#: A trial under which this many workers were lost is taken to be the cause.
_MOST_LOSSES = 3
#: The copy of the current folder on a worker, beside the trial's plan.
_PROJECT = "project"


class Place(NamedTuple):
    machine: str
    cpu: str


def usable(places: Mapping[str, Place], cpu: str) -> list[str]:
    """One worker's address for each machine that has this CPU."""
    return list({place.machine: address for address, place in sorted(places.items()) if place.cpu == cpu}.values())


def preferred_cpu(places: Mapping[str, Place]) -> str:
    """This machine's kind, or else the one that most machines have."""
    kinds = Counter(place.cpu for place in set(places.values()))
    return cpu_name() if cpu_name() in kinds else max(sorted(kinds), key=kinds.__getitem__)


class Cluster:
    project = _PROJECT

    def __init__(self, address: str, setup: Setup, say: Callable[[str], None]) -> None:
        try:
            distributed = import_module("distributed")
        except ImportError:
            raise UsageError(
                "--scheduler needs Dask: install PACE with its extra, as in pip install '.[dask]'"
            ) from None
        self.setup, self.say, self.archive = setup, say, _archive(os.getcwd())
        self.token, self.supplied = os.urandom(8).hex(), set[str]()
        # A lost connection must be an error to handle, not a signal that ends the search.
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)
        try:
            self.client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise UsageError(f"cannot reach the scheduler {address}: {error}") from None
        self.cpu = ""
        self.cpu = preferred_cpu(self.places())

    def close(self) -> None:
        with suppress(Exception):
            self.client.run(_tidy, self.token, on_error="ignore")
        self.client.close()

    def places(self) -> dict[str, Place]:
        """Waits until there is a worker of the right kind."""
        end = time.monotonic() + WORKER_SECONDS
        while True:
            answers = self.ask(lambda: self.client.run(_place, on_error="return"))
            places = {address: place for address, place in answers.items() if isinstance(place, Place)}
            if any(self.cpu in ("", place.cpu) for place in places.values()):
                return places
            if missing := next((error for error in answers.values() if isinstance(error, ImportError)), None):
                raise UsageError(f"the workers need this version of PACE installed: {missing}")
            if time.monotonic() > end:
                kind = f" with the CPU {self.cpu}" * bool(self.cpu)
                raise UsageError(f"the cluster has had no worker{kind} for {WORKER_SECONDS} s")
            time.sleep(10 * _POLL_SECONDS)

    def ask(self, question: Callable[[], Any]) -> Any:
        try:
            return question()
        except (OSError, RuntimeError) as error:
            raise UsageError(f"the scheduler was lost: {error}") from None

    def machines(self) -> int:
        return len(usable(self.places(), self.cpu))

    def perform(self, batches: Sequence[Sequence[Order]]) -> list[list[Result]]:
        results, losses = dict[int, list[Result]](), Counter[int]()
        while waiting := [number for number in range(len(batches)) if number not in results]:
            workers = usable(self.places(), self.cpu)
            running = [
                (n, worker, self.submit(batches[n], worker)) for n, worker in zip(waiting, workers, strict=False)
            ]
            for number, worker, future in running:
                if (found := self.outcome(future, worker)) is not None:
                    results[number] = found
                    continue
                losses[number] += 1
                self.say(f"the worker {worker} was lost; its trial goes to another")
                if losses[number] == _MOST_LOSSES:
                    results[number] = [Result("it ended every worker that ran it")] * len(batches[number])
        return [results[number] for number in range(len(batches))]

    def submit(self, orders: Sequence[Order], worker: str) -> Any:
        # An object that is called, since Dask would take apart the tuples among a function's arguments.
        task = _Task(self.token, b"" if worker in self.supplied else self.archive, self.setup, list(orders))
        self.supplied.add(worker)
        return self.ask(lambda: self.client.submit(task, workers=[worker], key=f"pace-trial-{os.urandom(8).hex()}"))

    def outcome(self, future: Any, worker: str) -> list[Result] | None:
        while not future.done() and worker in self.ask(self.client.nthreads):
            time.sleep(_POLL_SECONDS)
        if future.status == "error" and isinstance(error := future.exception(), OSError | tarfile.TarError):
            raise UsageError(f"the worker {worker} cannot run a trial: {error}")
        with suppress(Exception):
            if future.status == "finished":
                return list(future.result(timeout=CONNECT_SECONDS))
        future.cancel()
        return None


class _Task:
    def __init__(self, token: str, archive: bytes, setup: Setup, orders: list[Order]) -> None:
        self.token, self.archive, self.setup, self.orders = token, archive, setup, orders

    def __call__(self) -> list[Result]:
        home = _home(self.token)
        if not os.path.isdir(project := os.path.join(home, _PROJECT)):
            os.makedirs(home, 0o700, exist_ok=True)
            with tarfile.open(fileobj=io.BytesIO(self.archive)) as archive:
                # The client may run any command here, so its links need no filter.
                archive.extraction_filter = lambda member, _: member
                archive.extractall(draft := tempfile.mkdtemp(dir=home))
            os.rename(draft, project)
        return perform(self.setup, self.orders, project, home)


def _home(token: str) -> str:
    return os.path.join(tempfile.gettempdir(), f"pace-tune-{token}-{socket.gethostname()}")


def _place() -> Place:
    """Containers on one host have names of their own, but share its boot."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id", encoding="ascii") as boot:
        return Place(boot.read().strip(), cpu_name())
    return Place(socket.gethostname(), cpu_name())


def _tidy(token: str) -> None:
    shutil.rmtree(_home(token), ignore_errors=True)


def _archive(folder: str) -> bytes:
    data, size = io.BytesIO(), 0

    def admit(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        nonlocal size
        if os.path.basename(member.name) in (".git", ".hg", ".svn", ".venv") or member.isdev():
            return None
        if (size := size + member.size) > MAX_FOLDER_BYTES:
            raise UsageError(f"{folder} holds more than the {MAX_FOLDER_BYTES >> 20} MB that can be sent to workers")
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    try:
        with tarfile.open(fileobj=data, mode="w:gz", compresslevel=1) as archive:
            archive.add(folder, ".", filter=admit)
    except OSError as error:
        raise UsageError(f"cannot copy {error.filename} for the workers: {error.strerror}") from None
    return data.getvalue()
