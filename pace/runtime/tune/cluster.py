"""This module runs trials on the workers of a Dask cluster. Each machine has its own copy of the current folder."""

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

from pace.runtime.tune.trial import Request, Result, Setup, cpu_name, perform
from pace.support.errors import UsageError

MAX_FOLDER_BYTES = 256 << 20
#: The tuner waits this long for the scheduler, and for a worker when there is none.
CONNECT_SECONDS, WORKER_SECONDS = 10, 60
_POLL_SECONDS = 0.05
#: A trial under which this many workers were lost is taken to be the cause.
_MOST_LOSSES = 3
#: A worker's copy of the current folder has this name, and lies beside the trial's plan.
_PROJECT = "project"


class Host(NamedTuple):
    """A host is the machine on which a worker runs, with its kind of CPU."""

    machine: str
    cpu: str


def usable(hosts: Mapping[str, Host], cpu: str) -> list[str]:
    """Returns one worker's address for each machine that has this CPU."""
    return list({host.machine: address for address, host in sorted(hosts.items()) if host.cpu == cpu}.values())


def preferred_cpu(hosts: Mapping[str, Host]) -> str:
    """Returns this machine's kind of CPU if a worker has it, or else the kind that most machines have."""
    kinds = Counter(host.cpu for host in set(hosts.values()))
    return cpu_name() if cpu_name() in kinds else max(sorted(kinds), key=kinds.__getitem__)


class Cluster:
    """This runner sends trials to the machines of one kind of CPU, and repeats those whose worker is lost."""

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
        self.cpu = preferred_cpu(self.hosts())

    def close(self) -> None:
        with suppress(Exception):
            self.client.run(_clean_up, self.token, on_error="ignore")
        self.client.close()

    def hosts(self) -> dict[str, Host]:
        """Returns the host of each worker, and first waits until there is one of the right kind."""
        end = time.monotonic() + WORKER_SECONDS
        while True:
            answers = self.ask(lambda: self.client.run(_host, on_error="return"))
            hosts = {address: host for address, host in answers.items() if isinstance(host, Host)}
            if any(self.cpu in ("", host.cpu) for host in hosts.values()):
                return hosts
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
        return len(usable(self.hosts(), self.cpu))

    def perform(self, batches: Sequence[Sequence[Request]]) -> list[list[Result]]:
        results, losses = dict[int, list[Result]](), Counter[int]()
        while waiting := [number for number in range(len(batches)) if number not in results]:
            workers = usable(self.hosts(), self.cpu)
            running = [
                (n, worker, self.submit(batches[n], worker)) for n, worker in zip(waiting, workers, strict=False)
            ]
            for number, worker, future in running:
                if (found := self.results_of(future, worker)) is not None:
                    results[number] = found
                    continue
                losses[number] += 1
                self.say(f"the worker {worker} was lost; its trial goes to another")
                if losses[number] == _MOST_LOSSES:
                    results[number] = [Result("it ended every worker that ran it")] * len(batches[number])
        return [results[number] for number in range(len(batches))]

    def submit(self, requests: Sequence[Request], worker: str) -> Any:
        # The task is a callable object, since Dask would take apart the tuples among a function's arguments.
        task = _Task(self.token, b"" if worker in self.supplied else self.archive, self.setup, list(requests))
        self.supplied.add(worker)
        return self.ask(lambda: self.client.submit(task, workers=[worker], key=f"pace-trial-{os.urandom(8).hex()}"))

    def results_of(self, future: Any, worker: str) -> list[Result] | None:
        """Waits for a batch and returns its results, or None if its worker was lost."""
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
    """A task runs a batch on a worker, and unpacks the project first if the worker has no copy."""

    def __init__(self, token: str, archive: bytes, setup: Setup, requests: list[Request]) -> None:
        self.token, self.archive, self.setup, self.overrides = token, archive, setup, requests

    def __call__(self) -> list[Result]:
        home = _home(self.token)
        if not os.path.isdir(project := os.path.join(home, _PROJECT)):
            os.makedirs(home, 0o700, exist_ok=True)
            with tarfile.open(fileobj=io.BytesIO(self.archive)) as archive:
                # The client may run any command here, so its links need no filter.
                archive.extraction_filter = lambda member, _: member
                archive.extractall(draft := tempfile.mkdtemp(dir=home))
            os.rename(draft, project)
        return perform(self.setup, self.overrides, project, home)


def _home(token: str) -> str:
    return os.path.join(tempfile.gettempdir(), f"pace-tune-{token}-{socket.gethostname()}")


def _host() -> Host:
    """Identifies this host by its boot, which containers share although they have names of their own."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id", encoding="ascii") as boot:
        return Host(boot.read().strip(), cpu_name())
    return Host(socket.gethostname(), cpu_name())


def _clean_up(token: str) -> None:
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
