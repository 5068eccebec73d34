import subprocess
from pathlib import Path

import pytest

from pace.runtime.share import launch
from tests.runtime.share.support import CORES


@pytest.fixture
def start():
    """Starts commands on two cores, and ends them after the test."""
    started = []

    def one(*command, cores=CORES):
        words = list(map(str, ["taskset", "-c", ",".join(map(str, cores)), *command]))
        started.append(subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1))
        return started[-1]

    yield one
    for job in started:
        job.kill()
        job.communicate()
    Path(launch.table_path()).unlink(missing_ok=True)
