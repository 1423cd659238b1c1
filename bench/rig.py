"""What the benchmark runs on: a private Postgres, a fleet, a local remote and the release daemon."""

import glob
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

from inputs import with_namespaces

ROOT = Path(__file__).resolve().parent.parent
BINARY = ROOT / "target/release/fleetrender"
NOBODY = 65534


def run(*command: str | Path, **options: Any) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return str(done.stdout)


def wait_for(what: str, is_done: Callable[[], object], pause: float = 0.0005) -> None:
    started = time.perf_counter()
    while not is_done():
        waited = time.perf_counter() - started
        if waited > 600:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(max(pause, waited / 200))


class Postgres:
    """With the default settings, so every commit waits for the disk."""

    def __init__(self, folder: Path) -> None:
        found = [
            *glob.glob(f"{ROOT}/target/tools/*/bin/initdb"),
            *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")),
        ]
        self.programs = Path(found[-1] if found else shutil.which("initdb") or "initdb").resolve().parent
        self.folder = folder
        folder.mkdir(mode=0o700)
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)

    def _as_owner(self, program: str, *arguments: str) -> None:
        user = {"user": NOBODY, "group": NOBODY} if os.geteuid() == 0 else {}
        run(self.programs / program, "-D", self.folder / "data", *arguments, cwd=self.folder, **user)

    @contextmanager
    def running(self) -> Iterator["Postgres"]:
        self._as_owner("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self._as_owner("pg_ctl", "start", "-l", "log", "-o", f"-k {self.folder} -c listen_addresses=")
        try:
            yield self
        finally:
            self._as_owner("pg_ctl", "stop", "-m", "immediate")

    def url(self, database: str) -> str:
        return f"postgresql://postgres@localhost/{database}?host={self.folder}"


class Remote:
    def __init__(self, path: Path, history: int = 0) -> None:
        self.path = path
        run("git", "init", "--quiet", "--bare", "--initial-branch=main", path)
        self.git("config", "receive.autogc", "false")
        commit = (
            "commit refs/heads/main\ncommitter a <a@example.com> {0} +0000\ndata 0\nM 644 inline notes\ndata 10\n{0}\n"
        )
        if history:
            self.git("fast-import", "--quiet", input="".join(commit.format(1_600_000_000 + n) for n in range(history)))

    def git(self, *arguments: str, **options: Any) -> str:
        return run("git", "-C", self.path, *arguments, **options)

    def push(self, files: dict[str, str]) -> None:
        """Commits files to an empty remote."""
        stream = "commit refs/heads/main\ncommitter a <a@example.com> 1700000000 +0000\ndata 0\n"
        stream += "".join(f"M 644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items())
        self.git("fast-import", "--quiet", input=stream)

    def tip(self) -> str:
        """Read from the file, since starting git takes longer than what is being timed."""
        try:
            return (self.path / "refs/heads/main").read_text()
        except FileNotFoundError:
            return ""


class Fleet:
    """One database with the reference tables, and its remote."""

    def __init__(self, postgres: Postgres, folder: Path, tenants: int, history: int = 0, binary: Path = BINARY) -> None:
        folder.mkdir()
        self.binary = binary
        self.folder, self.tenants, self.url = folder, tenants, postgres.url(folder.name)
        self.remote = Remote(folder / "remote.git", history)
        self.settings: dict[str, str] = {}
        with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
            connection.execute(f"create database {folder.name}")
        self.connection = psycopg.connect(self.url, autocommit=True)
        self.command("migrate")
        self.psql = postgres.programs / "psql"
        run(self.psql, "-X", self.url, "-v", f"tenants={tenants}", "-f", ROOT / "assets/fleet/populate.sql")
        self.sql(
            "insert into fleetrender.pushes (id, place, lineage, has_landed, changes, fleet_before, counts)"
            " select md5(n::text), '', '', true, 0, 0, false from generate_series(1, %s) n",
            history,
        )
        self.sql("vacuum analyze")
        self.sql("checkpoint")
        self.ids: list[str] = self.value("select array_agg(id order by id) from groudon.tenants")
        self.changes = 0

    def environment(self) -> dict[str, str]:
        own = {
            "GIT__URL": str(self.remote.path),
            "GIT__CACHE_DIR": str(self.folder / "cache"),
            "GIT__MAX_PUSHES_PER_MINUTE": "0",
            "HTTP__LISTEN": "127.0.0.1:0",
            **self.settings,
        }
        others = {name: value for name, value in os.environ.items() if not name.startswith("FLEETRENDER_")}
        return {**others, "DATABASE_URL": self.url, **{f"FLEETRENDER_{key}": value for key, value in own.items()}}

    def command(self, *arguments: str) -> None:
        run(self.binary, *arguments, env=self.environment(), cwd=self.folder)

    def sql(self, statement: str, *parameters: object) -> None:
        self.connection.execute(statement, parameters or None)

    def value(self, query: str) -> Any:
        return self.connection.execute(query).fetchone()[0]

    def change_one(self) -> None:
        self.changes += 1
        tenant = self.ids[self.changes * 7919 % len(self.ids)]
        overrides = json.dumps({"revision": self.changes})
        self.sql("update groudon.honcho_instances set overrides = %s where tenant_id = %s", overrides, tenant)

    def add_one(self) -> None:
        self.changes += 1
        tenant = f"'new-{self.changes}'"
        self.sql(
            f"insert into groudon.tenants values ({tenant});"
            f"insert into groudon.tenant_databases values ({tenant}, 'db', 5432, 'name', 'secret');"
            f"insert into groudon.honcho_instances values ({tenant}, '2.10');"
            f"insert into groudon.tenant_batch_allocations values ({tenant}, 0, 50)"
        )

    def change_all(self) -> None:
        self.changes += 1
        self.sql("update groudon.honcho_versions set image_tag = id || %s", f"-{self.changes}")

    def take_out(self, tenants: int) -> None:
        update = "update groudon.tenant_batch_allocations set is_allocated = false where tenant_id = any (%s)"
        self.sql(update, self.ids[:tenants])

    def query_without(self, column: str) -> str:
        columns = self.connection.execute("select * from groudon.fleet limit 0").description
        names = ", ".join(f'"{it.name}"' for it in columns if it.name != column)
        return f"select {names} from groudon.fleet"

    def settle(self) -> None:
        wait_for("an empty queue", lambda: self.value("select not exists (table fleetrender.requests)"), 0.002)

    def time_to_remote(self, change: Callable[[], None]) -> float:
        """From sending the statement to the remote's ref."""
        before, started = self.remote.tip(), time.perf_counter()
        change()
        wait_for("a commit", lambda: self.remote.tip() not in (before, ""))
        took = time.perf_counter() - started
        self.settle()
        return took

    def time_one_change(self) -> float:
        # Lets the daemon finish what follows a pass.
        time.sleep(0.05)
        return self.time_to_remote(self.change_one)

    def time_sign_up(self) -> float:
        time.sleep(0.05)
        return self.time_to_remote(self.add_one)

    def time_change_to_all(self) -> float:
        return self.time_to_remote(self.change_all)

    def time_start(self) -> float:
        """With an empty cache, to the end of the first pass."""
        with self.daemon() as daemon:
            return daemon.start_seconds

    def time_command(self, *arguments: str) -> float:
        started = time.perf_counter()
        self.command(*arguments)
        return time.perf_counter() - started

    def time_status(self) -> float:
        return self.time_command("status")

    def time_history(self) -> float:
        return self.time_command("history", "--tenant", self.ids[0])

    def time_full_pass(self) -> float:
        """From the request to its acknowledgement."""
        started = time.perf_counter()
        self.sql("update fleetrender.queue set status = 'pending' where slot = 'helm_render'")
        self.settle()
        return time.perf_counter() - started

    def time_cold_pass(self) -> float:
        """`render` in a new process, which remembers no row and reads every file."""
        return self.time_command("render")

    def time_copy(self) -> float:
        """By psql's own clock, so that neither its start nor Python's speed counts."""
        copy = r"\copy (table groudon.fleet) to /dev/null"
        timings = run(self.psql, "-Xq", self.url, "-c", copy, "-c", r"\timing on", "-c", copy, env={"LC_ALL": "C"})
        return float(timings.split()[1]) / 1000

    def cache_bytes(self) -> int:
        return int(run("du", "-sk", self.folder / "cache").split()[0]) * 1024

    @contextmanager
    def daemon(self) -> Iterator["Daemon"]:
        """Starts with an empty cache, and yields once the first pass has ended."""
        shutil.rmtree(self.folder / "cache", ignore_errors=True)
        passes = "select max(id) from fleetrender.renders"
        before = self.value(passes)
        with (self.folder / "daemon.log").open("a") as log:
            started = time.perf_counter()
            process = subprocess.Popen([self.binary, "run"], env=self.environment(), cwd=self.folder, stderr=log)
        try:
            wait_for("the first pass", lambda: self.value(passes) != before, 0.005)
            if error := self.value("select max(last_error) from fleetrender.queue"):
                sys.exit(error)
            yield Daemon(process.pid, time.perf_counter() - started)
        finally:
            process.terminate()
            process.wait()


class Daemon:
    def __init__(self, pid: int, start_seconds: float) -> None:
        self.pid, self.start_seconds = pid, start_seconds

    def mebibytes(self, field: str = "VmHWM") -> float:
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) / 1024 for line in lines if line.startswith(f"{field}:"))


class Baseline:
    """The Python renderer, with a remote of its own."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet, self.tree, self.peak_mebibytes = fleet, fleet.folder / "baseline", 0.0
        run("git", "clone", "--quiet", Remote(fleet.folder / "baseline.git").path, self.tree)
        self.time()

    def time(self) -> float:
        """Its own total, which leaves out the start of the interpreter."""
        command = [sys.executable, "-B", str(ROOT / "bench/baseline.py"), self.fleet.url, str(self.tree), "--push"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            output = process.stdout.read() if process.stdout else ""
            self.peak_mebibytes = max(self.peak_mebibytes, os.wait4(process.pid, 0)[2].ru_maxrss / 1024)
        return float(json.loads(output)["total"])


def hydration_timer(binary: Path, root: Path, namespaces: int) -> Callable[[], float]:
    for name, text in with_namespaces(namespaces).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)

    def timer() -> float:
        started = time.perf_counter()
        run(binary, "hierarchy", "hydrate", "--path", root / "hierarchy", "--flat", "--output", root / "out")
        return time.perf_counter() - started

    return timer
