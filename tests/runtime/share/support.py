"""What the tests with real jobs share."""

import os
import time

import pytest

from benchmarks.sharing import shared
from pace.runtime.share.table import read_jobs

CORES = sorted(os.sched_getaffinity(0))[:2]
needs_two_cores = pytest.mark.skipif(len(CORES) < 2, reason="sharing needs two cores")


def until(condition):
    for _ in range(500):
        if found := condition():
            return found
        time.sleep(0.02)
    pytest.fail(f"the jobs stayed at {read_jobs()}")


def entry(job):
    return next((one for one in read_jobs() or () if one.process == job.pid), None)


def until_state(job, *states):
    return until(lambda: (one := entry(job)) and one.state in states and one)


def is_bound(job):
    return len(os.sched_getaffinity(job.pid)) == 1


def crowd(start):
    """Returns jobs that leave any other at most one core, since they cannot be paused."""
    return [start(*shared(), "sh", "-c", "while :; do :; done")]
