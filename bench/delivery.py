"""A fleet whose daemon follows the stand-in for Argo CD."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from argo import Argo
from rig import Daemon, Fleet, wait_for

ON_ITS_WAY = "exists (select from fleetrender.tracked where progress = 'on_its_way')"


class Delivery:
    def __init__(self, fleet: Fleet) -> None:
        fleet.command("render")
        self.fleet = fleet
        self.files = fleet.remote.git("ls-tree", "-r", "--name-only", "main").split()
        self.argo = Argo(self.files, fleet.remote.tip().strip())
        fleet.settings = self.argo.settings()
        self.start_seconds = 0.0

    def wait_until(self, condition: str) -> None:
        wait_for(condition, lambda: self.fleet.value(f"select {condition}"), 0.02)

    @contextmanager
    def daemon(self) -> Iterator[Daemon]:
        """Yields once every tenant has a verdict."""
        started = time.perf_counter()
        with self.fleet.daemon() as daemon:
            self.wait_until(f"(select count(*) from fleetrender.tracked) = {self.fleet.tenants}")
            self.start_seconds = time.perf_counter() - started
            yield daemon

    def time_to_applied(self, change: Callable[[], None], others: list[str]) -> float:
        """From Argo CD's events to the verdicts in the database. The events of `others` come first."""
        self.fleet.time_to_remote(change)
        self.wait_until(ON_ITS_WAY)
        changed = self.fleet.remote.git("diff", "--name-only", "main~", "main").split()
        started = time.perf_counter()
        self.argo.sync([*sorted(set(others) - set(changed)), *changed], self.fleet.remote.tip().strip())
        self.wait_until(f"not {ON_ITS_WAY}")
        return time.perf_counter() - started

    def time_one_row(self) -> float:
        started = time.perf_counter()
        self.fleet.value(f"select ready from fleetrender.deliveries where tenant = '{self.fleet.ids[0]}'")
        return time.perf_counter() - started

    def timers(self) -> list[tuple[str, int, Callable[[], float]]]:
        """Each with its name and its number of samples."""
        fleet = self.fleet
        behind_others = "the same, behind an event of every other Application"
        return [
            ("one tenant applied", 9, lambda: self.time_to_applied(fleet.change_one, [])),
            (behind_others, 5, lambda: self.time_to_applied(fleet.change_one, self.files)),
            ("every tenant applied", 5, lambda: self.time_to_applied(fleet.change_all, self.files)),
            ("one row of fleetrender.deliveries", 9, self.time_one_row),
            ("status", 9, fleet.time_status),
        ]
