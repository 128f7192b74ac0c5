"""A store that misbehaves: a small S3 of our own, whose objects all hold the same rows.

The sweep takes a seeded sample of its cases. `FAULTS=1000` with `--timeout 1800` runs them all.
"""

import contextlib
import itertools
import os
import random
import re
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import psycopg
import pytest
from conftest import StartServer
from servers import Server

CONTENT = b"".join(b"%d\n" % number for number in range(20000))
ENTRY = b"""<Contents><Key>%s</Key><Size>%d</Size><ETag>"first"</ETag>
<LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>"""
# More requests than the server makes for one read before it gives up.
OUTAGE = 12


class Store(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.keys = [b"a.csv"]
        # What goes wrong with each of the next reads of an object.
        self.faults: list[str] = []
        # What goes wrong with requests of any kind, by their place in `paths`.
        self.outage: dict[int, str] = {}
        self.paths: list[str] = []
        self.closing = threading.Event()


class Handler(BaseHTTPRequestHandler):
    server: Store

    def do_GET(self) -> None:
        fault = self.server.outage.get(len(self.server.paths))
        self.server.paths.append(self.path)
        headers = {}
        if self.command == "HEAD":
            status, body = 200, CONTENT
        elif "list-type" in self.path:
            entries = b"".join(ENTRY % (key, len(CONTENT)) for key in self.server.keys)
            status, body = 200, b"<ListBucketResult>%s</ListBucketResult>" % entries
        else:
            fault = self.server.faults.pop(0) if self.server.faults else fault
            start, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            status, body = 206, CONTENT[start : last + 1]
            headers["Content-Range"] = f"bytes {start}-{last}/{len(CONTENT)}"
        if fault == "mute":
            return self.stall()
        if fault in ("busy", "replaced", "moved"):
            status = {"busy": 503, "replaced": 412, "moved": 307}[fault]
            return self.reply(status, b"", 0, Location=f"{self.server.url}/elsewhere")
        sent = body[: len(body) // 2] if fault in ("cut", "stalled") else body
        self.reply(status, b"" if self.command == "HEAD" else sent, len(body), **headers)
        if fault == "stalled":
            self.stall()

    def do_HEAD(self) -> None:
        self.do_GET()

    def stall(self) -> None:
        self.server.closing.wait(60)

    def reply(self, status: int, body: bytes, length: int, **headers: str) -> None:
        self.send_response(status)
        fixed = {"Content-Length": str(length), "ETag": '"first"', "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
        for name, value in (fixed | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


@pytest.fixture
def store() -> Iterator[Store]:
    with Store() as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        yield store
        store.closing.set()
        store.shutdown()


@pytest.fixture
def lake(start_server: StartServer, store: Store) -> Server:
    server = start_server("--remote", f"s3://faulty={store.url}")
    server.sql("CREATE TABLE t (n INT); CREATE STAGE lake URL = 's3://faulty'")
    return server


@pytest.mark.parametrize("faults", [["busy", "busy"], ["cut", "cut"]])
def test_a_passing_fault_loses_and_repeats_no_row(lake: Server, store: Store, faults: list[str]) -> None:
    store.faults = list(faults)
    assert lake.sql("COPY INTO t FROM @lake; SELECT COUNT(*), SUM(n) FROM t") == [(20000, sum(range(20000)))]
    assert store.faults == []


@pytest.mark.parametrize(
    ("faults", "message"),
    [(["replaced"], "changed while it was being read"), (["cut"] * 100, "Failure using stage area")],
)
def test_a_lasting_fault_fails_the_whole_file(lake: Server, store: Store, faults: list[str], message: str) -> None:
    store.faults = list(faults)
    [result] = lake.sql("COPY INTO t FROM @lake ON_ERROR = CONTINUE")
    assert (result[1], result[3]) == ("LOAD_FAILED", 0)
    assert message in result[6]
    store.faults = []
    assert lake.sql("COPY INTO t FROM @lake; SELECT COUNT(*) FROM t") == [(20000,)]


@pytest.mark.parametrize("fault", ["mute", "stalled"])
def test_a_store_that_times_out_fails_the_file(start_server: StartServer, store: Store, fault: str) -> None:
    lake = start_server("--remote", f"s3://faulty={store.url}", "--remote-timeout", "0.4")
    lake.sql("CREATE TABLE t (n INT); CREATE STAGE lake URL = 's3://faulty'")
    store.faults = [fault] * 100
    [result] = lake.sql("COPY INTO t FROM @lake ON_ERROR = CONTINUE")
    assert (result[1], result[3]) == ("LOAD_FAILED", 0)
    assert "timed out" in result[6]
    store.faults = [fault]
    assert lake.sql("COPY INTO t FROM @lake; SELECT COUNT(*), SUM(n) FROM t") == [(20000, sum(range(20000)))]


def test_a_redirect_is_not_followed(lake: Server, store: Store) -> None:
    store.faults = ["moved"]
    with pytest.raises(psycopg.Error, match="Failure using stage area"):
        lake.sql("COPY INTO t FROM @lake")
    assert "/elsewhere" not in store.paths


def load_until_whole(lake: Server, store: Store, statement: str, outage: dict[int, str]) -> None:
    """Loads every object into a new table. At each moment its rows, its stream and its load history must agree."""
    lake.sql(
        """CREATE OR REPLACE TABLE t (n INT); CREATE OR REPLACE STREAM arrivals ON TABLE t;
           CREATE OR REPLACE PIPE feed AS COPY INTO t FROM @lake"""
    )
    store.paths, store.outage = [], outage
    counts = """SELECT (SELECT COUNT(*) FROM t), (SELECT COUNT(*) FROM arrivals), NVL(SUM(row_count), 0)
                FROM TABLE(INFORMATION_SCHEMA.COPY_HISTORY(TABLE_NAME => 't', START_TIME => CURRENT_DATE - 1))"""
    whole, is_asked = 20000 * len(store.keys), False
    for _ in range(600):
        with contextlib.suppress(psycopg.DatabaseError):
            # A pipe tries its queue again by itself.
            if not is_asked:
                lake.sql(statement)
            is_asked = "PIPE" in statement
        [(rows, streamed, recorded)] = lake.sql(counts)
        assert rows == streamed == recorded <= whole
        assert rows % 20000 == 0
        if rows == whole:
            break
        time.sleep(0.1)
    store.outage = {}
    lake.sql(f"{statement}; SELECT THAW$SETTLE()")
    assert lake.sql("SELECT COUNT(*), SUM(n) FROM t") == [(whole, sum(range(20000)) * len(store.keys))]
    assert rows == whole


def test_an_outage_from_any_request_on_loses_and_repeats_no_row(start_server: StartServer, store: Store) -> None:
    lake = start_server("--remote", f"s3://faulty={store.url}", "--remote-timeout", "0.4")
    lake.sql("CREATE STAGE lake URL = 's3://faulty'")
    store.keys = [b"a.csv", b"b.csv", b"c.csv"]
    cases: list[tuple[str, int, str]] = []
    for statement in [
        "COPY INTO t FROM @lake",
        "COPY INTO t FROM @lake ON_ERROR = CONTINUE",
        "ALTER PIPE feed REFRESH",
    ]:
        load_until_whole(lake, store, statement, {})
        # The last request is the listing that finds nothing new.
        steps = range(len(store.paths) - 1)
        cases += itertools.product([statement], steps, ["busy", "cut", "mute", "stalled"])
    random.Random(0).shuffle(cases)
    for statement, step, fault in cases[: int(os.environ.get("FAULTS", "3"))]:
        print(f"{statement}: {fault} from request {step}, one of {len(cases)} cases")
        load_until_whole(lake, store, statement, dict.fromkeys(range(step, step + OUTAGE), fault))
