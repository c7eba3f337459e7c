"""Timing contenders side by side, with their results checked to be equal."""

import gc
import math
import statistics
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Settings:
    """What the command line says. Each workload is a function of this."""

    folder: Path  # generated data is kept here between runs
    scale: float = 1.0  # of the rows of every generated table
    networks: Path | None = None  # a folder of BIF files

    def rows(self, usual: int) -> int:
        return max(1000, int(usual * self.scale))


class _Peak:
    """How far the process's resident memory rises above where it started."""

    def __enter__(self) -> "_Peak":
        self.process, self.done = psutil.Process(), threading.Event()
        self.start = self.highest = self.process.memory_info().rss
        self.thread = threading.Thread(target=self._watch)
        self.thread.start()
        return self

    def _watch(self) -> None:
        while not self.done.wait(0.02):
            self.highest = max(self.highest, self.process.memory_info().rss)

    def __exit__(self, *exception: object) -> None:
        self.done.set()
        self.thread.join()
        self.megabytes = (self.highest - self.start) / 1e6


def same_cells(ours: Any, theirs: Any, tolerance: float = 1e-9) -> bool:
    """Whether two numbers, or nested lists or dicts of them, are equal. An absent key is zero."""
    if isinstance(ours, Mapping):
        keys = ours.keys() | theirs.keys()
        return all(same_cells(ours.get(k, 0), theirs.get(k, 0), tolerance) for k in keys)
    if isinstance(ours, list | tuple):
        pairs = zip(ours, theirs, strict=True)
        return all(same_cells(mine, other, tolerance) for mine, other in pairs)
    return math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=tolerance * 1e-3)


def race(
    title: str,
    ours: Callable[[], Any],
    peers: Mapping[str, Callable[[], Any]],
    *,
    targets: Mapping[str, float] | None = None,
    same: Callable[[Any, Any], bool] = same_cells,
    repeats: int = 5,
    budget: float = 10.0,
) -> dict[str, float]:
    """Time duckpot and its peers in turns, print the medians, and return them by name.

    `same(our result, a peer's result)` runs outside the timing and must hold. A target is the
    least that a peer's time over ours should be; under "best" it is for the quickest peer. A
    contender is not run again once it has used `budget` seconds.
    """
    contenders = {"duckpot": ours, **peers}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    memory = dict.fromkeys(contenders, 0.0)
    expected = None
    for turn in range(repeats):
        for name, run in contenders.items():
            if sum(times[name]) > budget:
                continue
            if turn < 5:
                gc.collect()
            with _Peak() as peak:
                start = time.perf_counter()
                result = run()
                times[name].append(time.perf_counter() - start)
            memory[name] = max(memory[name], peak.megabytes)
            if name == "duckpot":
                expected = result
            elif turn == 0 and not same(expected, result):
                raise SystemExit(f"{title}: the result of {name} differs from duckpot's")
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    goals = dict(targets or {})
    if "best" in goals:
        goals[min(peers, key=medians.__getitem__)] = goals.pop("best")
    print(f"\n{title}")
    for name, seconds in medians.items():
        ratio = seconds / medians["duckpot"]
        line = f"  {name:<24}{seconds * 1e3:>12,.1f} ms {memory[name]:>+8,.0f} MB"
        line += f"{ratio:>9.2f}x" if name in peers else ""
        line += verdict(ratio >= goals[name], f"{goals[name]:.3g}x") if name in goals else ""
        print(line, flush=True)
    return medians


def verdict(met: bool, target: str) -> str:
    """The end of a line that has a target."""
    return f"   target {target}: {'met' if met else 'MISSED'}"
