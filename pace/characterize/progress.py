"""This module shows progress as a bar on a terminal, and as a line for each stage in a log."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

BAR_WIDTH = 30


@contextmanager
def progress_bar(stream: TextIO) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes the fraction that is done and the current activity."""
    shown = ""

    def show(done: float, activity: str) -> None:
        nonlocal shown
        if stream.isatty():
            line = f"[{'#' * round(done * BAR_WIDTH):-<{BAR_WIDTH}}] {done:4.0%} {activity}"
            text = f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K"
        else:
            text = f"pace-characterize: {activity}\n"
        if text != shown:
            print(text, end="", file=stream, flush=True)
            shown = text

    try:
        yield show
    finally:
        if stream.isatty():
            print("\r\x1b[K", end="", file=stream, flush=True)
