"""`pace status` shows the jobs of `pace run`, with their cores and their symptoms."""

import argparse
import json
import shlex
import sys
from itertools import groupby

from pace.report.kit.markup import Content
from pace.report.kit.table import Table
from pace.report.kit.text import terminal_text, write
from pace.runtime.share.launch import table_path
from pace.runtime.share.table import Job, read_jobs
from pace.support.english import duration
from pace.support.errors import UsageError

_HEADS = ("process", "priority", "time", "threads", "speedup", "state", "cores", "symptoms", "command")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def run(arguments: argparse.Namespace) -> int:
    if (jobs := read_jobs()) is None:
        raise UsageError(f"{table_path()} is damaged; the next job mends it, and you may delete it")
    if arguments.json:
        write(sys.stdout, json.dumps({"version": 1, "jobs": [job._asdict() for job in jobs]}, indent=1) + "\n")
    else:
        lines = Table(_HEADS, map(_cells, jobs), numeric=5).lines() if jobs else ["No job is running under pace run."]
        write(sys.stdout, terminal_text(lines))
    return 0


def _cells(job: Job) -> list[Content]:
    runs = ([core for _, core in run] for _, run in groupby(enumerate(job.cores), lambda pair: pair[1] - pair[0]))
    cores = ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    figures = job.process, job.priority, duration(job.seconds), job.threads, f"{job.speedup:.1f}"
    return [*figures, job.state, cores or "-", ", ".join(job.symptoms) or "-", shlex.join(job.command)]
