"""This module runs the ranks in turn. What depends on timing is decided only when no rank can go on."""

from functools import partial

from pace.aap.traffic.skipping import Group
from pace.aap.traffic.state import Job


def run(job: Job, depth: int = 0) -> None:
    """Runs the job to its end or, inside a group's loops of some depth, until only those could go on."""
    while True:
        while job.ready:
            rank = job.ready.popleft()
            rank.events += 1
            assert rank.coroutine
            next(rank.coroutine, None)
        for rank, decide in list(job.undecided.items()):
            if decide():
                rank.wake()
        if job.ready:
            continue
        if (deepest := max((one.depth for one in job.stopped.values()), default=0)) > depth:
            loops = {rank: one for rank, one in job.stopped.items() if one.depth == deepest}
            Group(job, loops, partial(run, job, deepest)).lead()
        elif depth or not _release(job):
            return


def _release(job: Job) -> bool:
    """Ends the waits that nothing else would end, the least certain first. Returns whether any rank was waiting."""
    waiting = [rank for rank in job.ranks if rank.is_waiting]
    polling = [rank for rank in waiting if rank.is_polling]
    if waiting and not polling and not job.reasons and not job.has_wildcards:
        waiting[0].give_up(f"rank {waiting[0].number} seems to wait here for ever")
    for rank in polling or [rank for rank in waiting if rank.memory.uncertain] or waiting:
        rank.is_released = True
        rank.wake()
    return bool(waiting)
