"""An `--pace-online` compile leaves its job in the cache, so that `pace learn` can tell what the program has timed."""

import json

from pace.compiler.job import FileResult, Job
from pace.machine.costs import Costs
from pace.machine.model import CacheLevel, Machine, Operation
from pace.support import cache
from pace.toolchain.target import Target
from pace.toolchain.vectorizer import Vectorizer


def leave_notes(job: Job, result: FileResult) -> None:
    target = job.target._replace(features=sorted(job.target.features))  # type: ignore[arg-type]
    # A note is data, so it names no command. The native compiler's answers are in the cache too.
    vectorizer = [job.vectorizer.identity] if job.vectorizer else []
    machine = job.machine._asdict() | {"costs": job.machine.costs._asdict()}
    note = json.dumps([job.source, job.text, target._asdict(), machine, *vectorizer]).encode()
    for remark in (remark for remark in result.remarks if remark.status == "optimized"):
        cache.store(_key(remark.nest), note)


def noted_job(nest: str) -> Job | None:
    """Returns the job of the latest compile of a nest of this name, if the cache still has it."""
    if (note := cache.load(_key(nest))) is None:
        return None
    source, text, target, machine, *identity = json.loads(note)
    target |= {"features": frozenset(target["features"]), "liberties": tuple(target["liberties"])}
    target["vector_functions"] = tuple(target.get("vector_functions", ()))
    machine |= {name: Operation(*machine[name]) for name in ("add", "multiply", "fused", "divide")}
    machine["caches"] = tuple(CacheLevel(*level) for level in machine["caches"])
    machine["costs"] = Costs(
        **{name: value for name, value in machine.get("costs", {}).items() if name in Costs._fields}
    )
    vectorizer = Vectorizer(*identity) if identity else None
    return Job(source, text, Target(**target), Machine(**machine), vectorizer=vectorizer)


def _key(nest: str) -> str:
    return cache.key("online note", nest)
