#!/usr/bin/env python3
"""Measures thawdb beside its peers, and prints Markdown. A wrong answer fails the run; a missed target does not."""

import argparse
import os
import platform
import re
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import changes
import drivers
import events
import growth
import loading
import merging
import pressure
import scaling
import serving
import snowpipe
import soak
import statements
import tasks
import tpch
from harness import Bench, kernel_figure, timed
from peers import postgresql_program


@dataclass
class Section:
    title: str
    report: Callable[[Bench], None]
    inputs: Sequence[Callable[[Bench], object]] = ()


SECTIONS = {
    "load": Section("Loading", loading.report, [each.files for each in loading.FORMATS]),
    "tpch": Section("TPC-H", tpch.report, tpch.INPUTS),
    "json": Section("JSON events", events.report, events.INPUTS),
    "merge": Section("MERGE", merging.report),
    "growth": Section("Ten times the size", growth.report, [growth.generate]),
    "small": Section("A small test", drivers.report_small_test),
    "inserts": Section("One-row statements", statements.report_inserts),
    "start": Section("Start-up", statements.report_start),
    "strain": Section("Awkward input", loading.report_strain, [each.files for each in loading.STRAINS]),
    "streams": Section("Streams and clones", changes.report_streams),
    "commits": Section("Many commits", changes.report_commits),
    "refresh": Section("Dynamic tables", changes.report_refresh),
    "pipes": Section("Pipes and channels", snowpipe.report),
    "tasks": Section("Tasks", tasks.report),
    "serving": Section("PostgreSQL clients", serving.report),
    "pandas": Section("pandas through Snowflake's connector", drivers.report_pandas),
    "workers": Section("Workers", scaling.report, scaling.INPUTS),
    "long": Section("Long statements", pressure.report_long_statements),
}
# These take most of an hour, so they run only when they are named.
SLOW_SECTIONS = {
    "spill": Section("Ten times the budget", pressure.report_spilling),
    "soak": Section("A steady load", soak.report),
}
DEFAULT_SECTIONS = list(SECTIONS)
SECTIONS |= SLOW_SECTIONS


def print_conditions(bench: Bench) -> None:
    def version_of(program: Path) -> str:
        return str(re.findall(r"\d+\.[\d.]+", subprocess.check_output([program, "--version"], text=True))[0])

    # Arm processors give no name there.
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = kernel_figure("/proc/meminfo", "MemTotal") / 2**20
    disk = subprocess.check_output(["df", "--output=fstype", bench.folder], text=True).split()[-1]
    print(f"""## Results

- Scale {bench.scale:g}, on {len(os.sched_getaffinity(0))} cores of {names[0] if names else platform.machine()}, \
with {memory:.0f} GiB of memory, Linux and {disk}.
- thawdb {version_of(bench.binary)}, DuckDB {version("duckdb")}, fakesnow {version("fakesnow")}, \
PostgreSQL {version_of(postgresql_program("postgres"))} and SQLite {sqlite3.sqlite_version}.
- Python {platform.python_version()}, psycopg {version("psycopg")} \
and Snowflake's connector {version("snowflake-connector-python")}.""")


def run(bench: Bench, name: str) -> bool:
    """Whether the section ran to its end. One that fails does not cost the figures of the others."""
    print(f"\n### {SECTIONS[name].title}", flush=True)
    try:
        seconds, _ = timed(SECTIONS[name].report, bench)
    except Exception:
        traceback.print_exc()
        return False
    print(f"{name} took {seconds:.0f} s", file=sys.stderr)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the thawdb program")
    parser.add_argument("--scale", type=float, default=1, help="share of the full workload; targets are set for 1")
    parser.add_argument(
        "--only", nargs="+", choices=SECTIONS, default=DEFAULT_SECTIONS, metavar="NAME", help="of %(choices)s"
    )
    parser.add_argument("--folder", type=Path, help="keeps the input for the next run; it must be on a real disk")
    parser.add_argument("--generate", action="store_true", help="only write the input into --folder")
    arguments = parser.parse_args()
    if not arguments.scale > 0:
        parser.error("--scale must be above 0")
    if arguments.generate and not arguments.folder:
        parser.error("--generate needs --folder")

    with tempfile.TemporaryDirectory() as temporary:
        # PostgreSQL may have to run as another user.
        Path(temporary).chmod(0o711)
        bench = Bench(arguments.binary.resolve(), arguments.scale, Path(arguments.folder or temporary).resolve())
        bench.folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.only:
            for generate in SECTIONS[name].inputs:
                generate(bench)
        if arguments.generate:
            return
        print_conditions(bench)
        if failed := [name for name in arguments.only if not run(bench, name)]:
            raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
