"""This module keeps every trial in SQLite, so that a search can resume and models can learn from it.

docs/tune.md describes the tables. A study is the trials of one set-up, program and kind of CPU.
"""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pace.runtime.profile.probes import Key
from pace.runtime.tune.choice import Choice, Trial
from pace.runtime.tune.trial import Setup
from pace.support.errors import UsageError

VERSION = 1
#: These bytes spell "PACE", and tell this database from any other.
_APPLICATION = 0x50414345
_TABLES = (
    """CREATE TABLE studies (id INTEGER PRIMARY KEY, identity TEXT UNIQUE NOT NULL, cpu TEXT NOT NULL,
        setup TEXT NOT NULL, spent_seconds REAL NOT NULL DEFAULT 0)""",
    """CREATE TABLE trials (id INTEGER PRIMARY KEY, study INTEGER NOT NULL REFERENCES studies, time REAL NOT NULL,
        source TEXT NOT NULL, nest TEXT NOT NULL, sizes TEXT NOT NULL, move TEXT NOT NULL, settings TEXT NOT NULL,
        directives TEXT NOT NULL, features TEXT NOT NULL, seconds REAL, fault TEXT NOT NULL)""",
    "CREATE INDEX trials_of_study ON trials (study)",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {VERSION}",
)


class Database:
    """This is an open database of trials, which is created if need be. Every failure is a `UsageError`."""

    def __init__(self, path: str) -> None:
        self.path, self.study = path, 0
        with self.errors():
            os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
            self.connection = sqlite3.connect(path, timeout=60)
        with self.errors(), self.connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _TABLES:
                    connection.execute(statement)
            require_version(connection, path)

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, json.JSONDecodeError) as error:
            raise UsageError(f"cannot use the database {self.path}: {error}; name another with --database") from None

    def enter(self, identity: str, cpu: str, setup: Setup) -> float:
        """Selects the study for the other methods, and returns the seconds that an interrupted run of it has spent."""
        with self.errors(), self.connection as connection:
            new = (identity, cpu, json.dumps(setup._asdict()))
            connection.execute("INSERT OR IGNORE INTO studies (identity, cpu, setup) VALUES (?, ?, ?)", new)
            found = connection.execute("SELECT id, spent_seconds FROM studies WHERE identity = ?", (identity,))
            self.study, spent = found.fetchone()
        return float(spent)

    def note_spent(self, seconds: float) -> None:
        with self.errors(), self.connection as connection:
            connection.execute("UPDATE studies SET spent_seconds = ? WHERE id = ?", (seconds, self.study))

    def add(self, key: Key, sizes: Mapping[str, int], trial: Trial) -> None:
        texts = map(json.dumps, (dict(trial.asked.settings), trial.asked.directives, trial.facts))
        row = (
            self.study,
            time.time(),
            *_stored(key),
            json.dumps(sizes),
            trial.move,
            *texts,
            trial.seconds,
            trial.fault,
        )
        with self.errors(), self.connection as connection:
            connection.execute(f"INSERT INTO trials VALUES (NULL{', ?' * len(row)})", row)

    def trials(self, key: Key) -> list[Trial]:
        columns, which = "move, settings, directives, features, seconds, fault", "study = ? AND source = ? AND nest = ?"
        with self.errors():
            rows = self.connection.execute(
                f"SELECT {columns} FROM trials WHERE {which} ORDER BY id", (self.study, *_stored(key))
            )
            return [
                Trial(
                    move,
                    Choice((), tuple(json.loads(directives))).setting(**json.loads(settings)),
                    json.loads(facts),
                    *rest,
                )
                for move, settings, directives, facts, *rest in rows
            ]


def require_version(connection: sqlite3.Connection, path: str) -> None:
    marks = [connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")]
    if marks != [_APPLICATION, VERSION]:
        raise UsageError(f"{path} is not a version {VERSION} database of trials; name another with --database")


def _stored(key: Key) -> Key:
    """Returns the key as valid text. SQLite takes nothing else, and a file's name may not be valid."""
    return key[0].encode("utf-8", "backslashreplace").decode(), key[1]
