"""One line of progress on standard error, for work that lasts, in a terminal or a notebook."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 1.0
_showing = threading.Lock()  # there is one line, and the outermost work has it


def is_interactive() -> bool:
    """Whether a person is watching standard error."""
    stream = sys.stderr
    return stream is not None and (
        type(stream).__module__.startswith("ipykernel") or stream.isatty()
    )


@contextmanager
def progress(status: Callable[[], str]) -> Iterator[None]:
    """Show `status()` and the time so far while the block runs, and clear the line after."""
    if not is_interactive() or not _showing.acquire(blocking=False):
        yield
        return
    done, start = threading.Event(), time.monotonic()

    def show() -> None:
        width, pause = 0, _QUIET_SECONDS
        while not done.wait(pause):
            line = f"duckpot: {status()} ({time.monotonic() - start:.0f} s)"
            width, pause = max(width, len(line)), 0.25
            print("\r" + line.ljust(width), end="", file=sys.stderr, flush=True)
        if width:
            print("\r" + " " * width + "\r", end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        _showing.release()
        thread.join()
