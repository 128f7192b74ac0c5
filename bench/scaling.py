"""A load and the TPC-H queries on a server with two workers, beside the same server alone. All share one machine."""

import os
import subprocess
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from statistics import geometric_mean

from harness import Bench, Rows, WrongAnswer, check_same, cpu_seconds, timed, warm
from loading import SUMMARY, lineitem_gzip
from tables import digits, duration, print_table, versus
from tpch import CSV_FORMAT, SCHEMA, TABLES, time_queries, tpch_csv

INPUTS = [tpch_csv, lineitem_gzip]
WORKERS = 2


@dataclass
class Step:
    seconds: float
    answers: list[Rows]
    # Of the server, and then of each worker.
    processor_seconds: list[float]


@contextmanager
def worker(bench: Bench) -> Iterator[tuple[int, str]]:
    """Its process id and its address."""
    command = [str(bench.binary), "worker", "--listen", "127.0.0.1:0"]
    quiet = {"THAWDB_LOG": "thawdb=warn"} | os.environ
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=quiet) as process:
        try:
            ready = process.stdout.readline() if process.stdout else ""
            yield process.pid, ready.strip().removeprefix("thawdb ready worker=")
        finally:
            process.terminate()


def step(pids: list[int], work: Callable[[], tuple[float, list[Rows]]]) -> Step:
    before = [cpu_seconds(pid) for pid in pids]
    seconds, answers = work()
    return Step(seconds, answers, [cpu_seconds(pid) - earlier for pid, earlier in zip(pids, before, strict=True)])


def measure(bench: Bench, count: int) -> dict[str, Step]:
    with ExitStack() as stack:
        workers = [stack.enter_context(worker(bench)) for _ in range(count)]
        flags = [f"--mount=s3://parts={lineitem_gzip(bench)}", *(f"--worker={address}" for _, address in workers)]
        thawdb = stack.enter_context(bench.serve(*flags, files=tpch_csv(bench)))
        pids = [thawdb.pid, *(pid for pid, _ in workers)]
        thawdb.run(SCHEMA)
        for table in set(TABLES) - {"lineitem"}:
            thawdb.run(f"COPY INTO {table} FROM @files/{table}.csv {CSV_FORMAT}")
        # So that the same statements are large at every scale.
        thawdb.run(f"ALTER SESSION SET THAW_LARGE_QUERY_ROWS = {bench.scaled(100_000)}")
        warm(*lineitem_gzip(bench).iterdir())

        def load() -> tuple[float, list[Rows]]:
            return timed(thawdb.run, f"COPY INTO lineitem FROM 's3://parts/' {CSV_FORMAT}")[0], []

        def query() -> tuple[float, list[Rows]]:
            timings = time_queries(thawdb.run).values()
            return geometric_mean(each.best for each in timings), [each.answer for each in timings]

        steps = {"Loading lineitem from 16 gzip CSVs": step(pids, load), "TPC-H, geometric mean": step(pids, query)}
        next(iter(steps.values())).answers = [thawdb.run(SUMMARY)]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{thawdb.http}/metrics") as page:
            if b'fate="redone"' in page.read():
                raise WrongAnswer("A statement failed on the workers")
        return steps


def report(bench: Bench) -> None:
    spread, alone = measure(bench, WORKERS), measure(bench, 0)
    rows = []
    for title, ours in spread.items():
        for answer, expected in zip(ours.answers, alone[title].answers, strict=True):
            check_same(title, answer, expected)
        total = sum(ours.processor_seconds)
        shares = [f"{seconds / total:.0%}" for seconds in ours.processor_seconds]
        extra = digits(total / sum(alone[title].processor_seconds))
        rows.append([title, *versus(ours.seconds, alone[title].seconds, duration), extra, *shares])
    header = ["", "With two workers", "Alone", "Ratio", "Ratio of processor time", "Server's share"]
    print_table([*header, *(f"Worker {number + 1}'s" for number in range(WORKERS))], rows)
