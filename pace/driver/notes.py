"""What an `--pace-online` compile leaves in the cache, so that `pace learn` can tell what its program has timed."""

import json

from pace.compiler.job import FileResult, Job
from pace.machine.model import CacheLevel, Machine, Operation
from pace.support import cache
from pace.toolchain.target import Target


def leave_notes(job: Job, outcome: FileResult) -> None:
    target = job.target._replace(features=sorted(job.target.features))  # type: ignore[arg-type]
    note = json.dumps([job.source, job.text, target._asdict(), job.machine._asdict()]).encode()
    for remark in (remark for remark in outcome.remarks if remark.status == "optimized"):
        cache.store(_key(remark.nest), note)


def noted_job(nest: str) -> Job | None:
    """The latest compile of a nest of this name."""
    if (note := cache.load(_key(nest))) is None:
        return None
    source, text, target, machine = json.loads(note)
    target |= {"features": frozenset(target["features"]), "liberties": tuple(target["liberties"])}
    machine |= {name: Operation(*machine[name]) for name in ("add", "multiply", "fused", "divide")}
    machine["caches"] = tuple(CacheLevel(*level) for level in machine["caches"])
    return Job(source, text, Target(**target), Machine(**machine))


def _key(nest: str) -> str:
    return cache.key("online note", nest)
