"""The benchmark: the release daemon beside a careful Python renderer, in one run. Linux only."""

import argparse
import os
import re
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

from argo import Argo
from inputs import HIERARCHY, LAYERS, with_namespaces
from rig import BINARY, Baseline, Fleet, Postgres, run, wait_for

HISTORY = 100_000
WRITER = """\
\\set n :client_id * 50 + random(0, 49)
begin;
update groudon.honcho_instances set overrides = jsonb_build_object('n', random())
where tenant_id = left(md5(:n::text), 12);
\\sleep 2 ms
commit;
"""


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


def one_change(fleet: Fleet) -> Callable[[], float]:
    def timer() -> float:
        time.sleep(0.05)
        return fleet.time_to_remote(fleet.change_one)

    return timer


class Bench:
    def __init__(self, postgres: Postgres, folder: Path, options: argparse.Namespace) -> None:
        self.postgres, self.folder, self.options = postgres, folder, options
        self.small = self.fleet("small", options.tenants)

    def fleet(self, name: str, tenants: int, history: int = 0) -> Fleet:
        return Fleet(self.postgres, self.folder / name, tenants, history)

    def against_baseline(self, fleet: Fleet, rounds: int, memory_goal: float) -> None:
        print(f"\n{fleet.tenants} tenants")
        baseline = Baseline(fleet)
        with fleet.daemon() as daemon:
            show("first pass, to an empty remote", [daemon.start_seconds])
            ours, theirs = [], []
            for _ in range(rounds):
                ours += interleaved(40 // rounds, one_change(fleet))[0]
                theirs.append(baseline.time())
            show("one tenant added", interleaved(9, lambda: fleet.time_to_remote(fleet.add_one))[0])
            one = show("one tenant changed", ours)
            judge("baseline / ours", show("one tenant changed, baseline", theirs) / one, 50, at_least=True)
            full, copy = interleaved(9, fleet.time_full_pass, fleet.time_copy)
            judge("ours / COPY", show("a full pass that finds nothing", full) / show("COPY of the source", copy), 2.5)
            ours, theirs = interleaved(rounds, lambda: fleet.time_to_remote(fleet.change_all), baseline.time)
            median = show("every tenant changed", ours)
            judge("baseline / ours", show("every tenant changed, baseline", theirs) / median, 4, at_least=True)
            judge(f"peak memory in MiB (baseline: {baseline.peak_mebibytes:.0f})", daemon.mebibytes(), memory_goal)
        with fleet.daemon() as daemon:
            show("start with an empty cache, and find nothing", [daemon.start_seconds])

    def against_small(self, other: Fleet, name: str, goal: float) -> None:
        with self.small.daemon(), other.daemon():
            small, theirs = interleaved(61, one_change(self.small), one_change(other))
        base = show(f"one tenant changed, {self.small.tenants} tenants", small)
        judge("ratio", show(f"one tenant changed, {name}", theirs) / base, goal)

    def part_small(self) -> None:
        self.against_baseline(self.small, 4, 100)

    def part_large(self) -> None:
        large = self.fleet("large", self.small.tenants * 10)
        self.against_baseline(large, 1, 500)
        self.against_small(large, f"{large.tenants} tenants", 2)

    def part_history(self) -> None:
        print(f"\n{HISTORY} commits of history")
        old = self.fleet("history", self.small.tenants, HISTORY)
        self.against_small(old, "with the history", 1.2)
        with old.daemon():
            cache = next((old.folder / "cache").glob("*/0.git"))
            judge("commits that a cold start fetched", int(run("git", "-C", cache, "rev-list", "--count", "--all")), 1)

    def against_plain(self, name: str, files: dict[str, str], settings: dict[str, str], goal: float) -> None:
        """The same fleet with a feature on and off."""
        fleet = self.fleet(name, self.small.tenants)
        fleet.remote.push(files)
        fleet.settings = settings
        with self.small.daemon(), fleet.daemon():
            off, on = interleaved(9, self.small.time_full_pass, fleet.time_full_pass)
            judge("on / off", show("a full pass that finds nothing", on) / show("the same, off", off), goal)
            off, on = interleaved(21, one_change(self.small), one_change(fleet))
            show("one tenant changed", on)
            show("the same, off", off)
        off, on = interleaved(5, self.small.time_cold_pass, fleet.time_cold_pass)
        judge("on / off", show("a full pass in a new process", on) / show("the same, off", off), goal)

    def part_layers(self) -> None:
        print("\nThree layers whose templates do not read the row")
        self.against_plain("layers", LAYERS, {"LAYERS__DIR": "layers", "LAYERS__VARIABLES": "stage=production"}, 3)

    def part_hierarchy(self) -> None:
        print("\nFive inherited objects")
        self.against_plain("hierarchy", HIERARCHY, {"HIERARCHY__DIR": "hierarchy"}, 2)

        def hydration(namespaces: int) -> Callable[[], float]:
            root = self.folder / f"namespaces-{namespaces}"
            for name, text in with_namespaces(namespaces).items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_text(text)

            def timer() -> float:
                started = time.perf_counter()
                run(BINARY, "hierarchy", "hydrate", "--path", root / "hierarchy", "--flat", "--output", root / "out")
                return time.perf_counter() - started

            return timer

        few, many = interleaved(5, hydration(1000), hydration(10_000))
        judge("ratio", show("hydrate 10,000 namespaces", many) / show("hydrate 1,000 namespaces", few), 12)

    def part_delivery(self) -> None:
        fleet = self.fleet("delivery", self.small.tenants)
        fleet.command("render")

        def git(*arguments: str) -> list[str]:
            return run("git", "-C", fleet.remote.path, *arguments).split()

        files = git("ls-tree", "-r", "--name-only", "main")
        print(f"\nFollowing {len(files)} Applications of a stand-in for Argo CD")
        argo = Argo(files, git("rev-parse", "main")[0])
        fleet.settings = argo.settings()

        def until(condition: str, started: float) -> float:
            wait_for(condition, lambda: fleet.value(f"select {condition}"), 0.02)
            return time.perf_counter() - started

        def time_to_applied(change: Callable[[], None], *, syncs_all: bool) -> float:
            """From Argo CD's events to the verdicts in the database."""
            fleet.time_to_remote(change)
            until("exists (select from fleetrender.tracked where progress = 'on_its_way')", 0)
            changed, tip = git("diff", "--name-only", "main~", "main"), git("rev-parse", "main")[0]
            started = time.perf_counter()
            argo.sync([*(sorted(set(files) - set(changed)) if syncs_all else []), *changed], tip)
            return until("not exists (select from fleetrender.tracked where progress = 'on_its_way')", started)

        def timed(work: Callable[[], object]) -> list[float]:
            return timeit.repeat(work, number=1, repeat=9)

        with self.small.daemon():
            started = time.perf_counter()
            with fleet.daemon() as daemon:
                judged = f"(select count(*) from fleetrender.tracked) = {fleet.tenants}"
                show("from the start to a verdict on every tenant", [until(judged, started)])
                for name, change, syncs_all, rounds in (
                    ("one tenant applied", fleet.change_one, False, 9),
                    ("the same, behind an event of every other Application", fleet.change_one, True, 5),
                    ("every tenant applied", fleet.change_all, True, 3),
                ):
                    show(name, [time_to_applied(change, syncs_all=syncs_all) for _ in range(rounds)])
                ready = f"select ready from fleetrender.deliveries where tenant = '{fleet.ids[0]}'"
                show("one row of fleetrender.deliveries", timed(lambda: fleet.value(ready)))
                show("status", timed(lambda: fleet.command("status")))
                off, on = interleaved(41, one_change(self.small), one_change(fleet))
                judge("on / off", show("one tenant changed, to the remote", on) / show("the same, off", off), 1.5)
                print(f"  {'peak memory in MiB':<58} {daemon.mebibytes():>8.0f}")

    def part_writers(self) -> None:
        print("\n16 writers in 2 ms transactions, with no daemon running")
        fleet, script = self.fleet("writers", self.small.tenants), self.folder / "writer.sql"
        script.write_text(WRITER)

        def throughput(trigger: str, *migrate: str) -> Callable[[], float]:
            def measure() -> float:
                fleet.command("migrate", *migrate)
                fleet.sql(f"alter table groudon.honcho_instances {trigger} trigger fleetrender_rows")
                fleet.sql("truncate fleetrender.requests")
                report = run(self.postgres.programs / "pgbench", "-n", "-c16", "-j2", "-T3", "-f", script, fleet.url)
                return float(re.findall(r"tps = ([\d.]+)", report)[0])

            return measure

        modes = [throughput("disable"), *(throughput("enable always", flag) for flag in ("--no-notify", "--notify"))]
        samples = interleaved(5, *modes)
        for name, rates in zip(("no trigger", "trigger", "trigger and NOTIFY"), samples, strict=True):
            print(f"  {name:<58} {statistics.median(rates):>8.0f} /s  ({min(rates):.0f} to {max(rates):.0f}, n=5)")
        none, quiet, notifying = map(statistics.median, samples)
        judge("trigger / none", quiet / none, 0.8, at_least=True)
        judge("trigger and NOTIFY / none", notifying / none, 0.6, at_least=True)

    def part_soak(self) -> None:
        fleet, passes = self.fleet("soak", self.small.tenants), self.options.passes
        print(f"\n{passes} passes, one tenant each; the most that was seen in each fifth")
        with fleet.daemon() as daemon:
            peaks = []
            for fifth in range(1, 6):
                memory = cache = 0.0
                times = []
                for done in range(passes // 5):
                    times.append(fleet.time_to_remote(fleet.change_one))
                    if done % 20 == 0:
                        memory = max(memory, daemon.mebibytes("VmRSS"))
                        cache = max(cache, fleet.cache_bytes() / 2**20)
                show(f"to {passes // 5 * fifth}: memory {memory:.0f} MiB, cache {cache:.1f} MiB", times)
                peaks.append((memory, cache))
        for name, first, last in zip(("memory", "cache"), peaks[0], peaks[-1], strict=True):
            judge(f"{name}, last fifth / first", last / first, 1.2)


def main() -> None:
    parts = [name.removeprefix("part_") for name in vars(Bench) if name.startswith("part_")]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, metavar="PART", help=", ".join(parts))
    parser.add_argument("--tenants", type=int, default=23_000, help="the small fleet; the large one is ten times this")
    parser.add_argument("--passes", type=int, default=10_000, help="the length of the soak")
    options = parser.parse_args()

    print("The remote is a local folder and there is no push limit, so no network or git host is in these figures.")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. Times are medians, with their range.")
    with tempfile.TemporaryDirectory(prefix="fleetrender-bench-", dir="/tmp", ignore_cleanup_errors=True) as name:
        os.chmod(name, 0o711)
        with Postgres(Path(name, "postgres")).running() as postgres:
            bench = Bench(postgres, Path(name), options)
            for part in options.only:
                getattr(bench, f"part_{part}")()


if __name__ == "__main__":
    main()
