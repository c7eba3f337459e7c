"""The engine that `dp.read` and in-memory Pots use."""

from __future__ import annotations

import os
import threading

from duckpot.engines.cache import CountCache
from duckpot.engines.duck import DuckDatabase
from duckpot.engines.runner import DEFAULT_MAX_CELLS, Runner

_lock = threading.Lock()
_by_process: dict[int, Runner] = {}  # a connection does not survive a fork


def default_runner() -> Runner:
    """This process's engine on an in-memory database, made on first use and after a close."""
    with _lock:
        runner = _by_process.get(os.getpid())
        if runner is None or runner.db.closed:
            runner = Runner(DuckDatabase(), CountCache(), DEFAULT_MAX_CELLS, optimize=True)
            _by_process[os.getpid()] = runner
        return runner
