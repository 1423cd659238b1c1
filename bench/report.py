"""Taking samples, and printing them."""

import statistics
from collections.abc import Callable


def show(name: str, seconds: list[float]) -> float:
    """Prints the median and the spread, and returns the median."""
    median = statistics.median(seconds)
    spread = f"{min(seconds) * 1000:.0f} to {max(seconds) * 1000:.0f}, n={len(seconds)}"
    print(f"  {name:<58} {median * 1000:>8.1f} ms  ({spread})", flush=True)
    return median


def judge(name: str, value: float, goal: float, *, at_least: bool = False) -> None:
    verdict = "met" if (value >= goal if at_least else value <= goal) else "MISSED"
    print(f"  {name:<58} {value:>8.2f}     goal {'>=' if at_least else '<='} {goal:g}: {verdict}", flush=True)


def interleaved(rounds: int, *timers: Callable[[], float]) -> list[list[float]]:
    """Takes turns, so that a noisy minute hits every side of a ratio."""
    return [list(samples) for samples in zip(*([timer() for timer in timers] for _ in range(rounds)), strict=True)]
