"""This build beside another one, taking turns."""

import statistics
from collections.abc import Callable
from pathlib import Path

from delivery import Delivery
from inputs import HIERARCHY, HIERARCHY_SETTINGS, LAYERS, LAYERS_SETTINGS
from report import interleaved
from rig import BINARY, Daemon, Fleet, Postgres, hydration_timer


def compare(name: str, rounds: int, ours: Callable[[], float], theirs: Callable[[], float]) -> None:
    """The noise is the range of the middle half of their samples. Worse means above that range by more than it."""
    our_samples, their_samples = interleaved(rounds, ours, theirs)
    our_median = statistics.median(our_samples)
    low, their_median, high = statistics.quantiles(their_samples, method="inclusive")
    verdict = "WORSE" if our_median > high + (high - low) else "not worse"
    times = f"{our_median * 1000:>8.1f} ms against {their_median * 1000:>8.1f}"
    print(f"  {name:<54} {times}  {our_median / their_median:.2f}, {verdict} (n={rounds})", flush=True)


def show_memory(ours: Daemon, theirs: Daemon) -> None:
    print(f"  {'peak memory':<54} {ours.mebibytes():>7.0f} MiB against {theirs.mebibytes():>8.0f}", flush=True)


class Comparison:
    def __init__(self, postgres: Postgres, folder: Path, other: Path) -> None:
        self.postgres, self.folder = postgres, folder
        self.binaries = {"ours": BINARY, "theirs": other}

    def run(self, tenants: int, history: int) -> None:
        self.plain("small", tenants, 5)
        self.history(tenants, history)
        self.feature("layers", tenants, LAYERS, LAYERS_SETTINGS)
        self.feature("hierarchy", tenants, HIERARCHY, HIERARCHY_SETTINGS)
        timers = [hydration_timer(binary, self.folder / side, 10_000) for side, binary in self.binaries.items()]
        compare("hydrate 10,000 namespaces", 5, *timers)
        self.delivery(tenants)
        self.plain("large", tenants * 10, 3)

    def fleets(self, name: str, tenants: int, history: int = 0) -> list[Fleet]:
        print(f"\n{name}: {tenants} tenants")
        sides = self.binaries.items()
        return [
            Fleet(self.postgres, self.folder / f"{name}_{side}", tenants, history, binary) for side, binary in sides
        ]

    def plain(self, name: str, tenants: int, slow_rounds: int) -> None:
        ours, theirs = self.fleets(name, tenants)
        with ours.daemon() as our_daemon, theirs.daemon() as their_daemon:
            first = f"{our_daemon.start_seconds * 1000:>8.1f} ms against {their_daemon.start_seconds * 1000:>8.1f}"
            print(f"  {'first pass, to an empty remote':<54} {first}  (n=1)")
            compare("one tenant changed", 61, ours.time_one_change, theirs.time_one_change)
            compare("one tenant added", 21, ours.time_sign_up, theirs.time_sign_up)
            compare("a full pass that finds nothing", 9, ours.time_full_pass, theirs.time_full_pass)
            compare("every tenant changed", slow_rounds, ours.time_change_to_all, theirs.time_change_to_all)
            show_memory(our_daemon, their_daemon)
        compare("start with an empty cache", slow_rounds, ours.time_start, theirs.time_start)

    def history(self, tenants: int, history: int) -> None:
        ours, theirs = self.fleets("history", tenants, history)
        with ours.daemon(), theirs.daemon():
            compare("one tenant changed", 41, ours.time_one_change, theirs.time_one_change)

    def feature(self, name: str, tenants: int, files: dict[str, str], settings: dict[str, str]) -> None:
        ours, theirs = self.fleets(name, tenants)
        for fleet in (ours, theirs):
            fleet.remote.push(files)
            fleet.settings = settings
        with ours.daemon(), theirs.daemon():
            compare("one tenant changed", 21, ours.time_one_change, theirs.time_one_change)
            compare("a full pass that finds nothing", 9, ours.time_full_pass, theirs.time_full_pass)
        compare("a full pass in a new process", 5, ours.time_cold_pass, theirs.time_cold_pass)

    def delivery(self, tenants: int) -> None:
        ours, theirs = map(Delivery, self.fleets("delivery", tenants))
        with ours.daemon() as our_daemon, theirs.daemon() as their_daemon:
            for (name, rounds, our_timer), (_, _, their_timer) in zip(ours.timers(), theirs.timers(), strict=True):
                compare(name, rounds, our_timer, their_timer)
            compare("one tenant changed, to the remote", 41, ours.fleet.time_one_change, theirs.fleet.time_one_change)
            show_memory(our_daemon, their_daemon)
