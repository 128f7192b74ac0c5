"""A thawdb server on loopback ports, and where to find the programs that talk to it."""

import os
import re
import selectors
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent
BINARY = Path(os.environ.get("CLIENT_TESTS_BINARY", REPOSITORY / "target/debug/thawdb")).resolve()
# Where install.sh puts node_modules and bin.
TOOLS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "thawdb/clients"
START_SECONDS = 60
STOP_SECONDS = 30

Row = tuple[Any, ...]


def first_line(process: subprocess.Popen[str]) -> str:
    assert process.stdout
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        return str(process.stdout.readline()) if selector.select(START_SECONDS) else ""


@contextmanager
def worker(variables: Mapping[str, str]) -> Iterator[str]:
    """Runs `thawdb worker`, and gives its address."""
    command = [str(BINARY), "worker", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, env=os.environ | dict(variables), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield first_line(process).strip().removeprefix("thawdb ready worker=")
        finally:
            process.terminate()


class Server:
    """Runs in `folder`, keeps its data in `data`, and sees the folder `bucket` as s3://bucket."""

    host = "127.0.0.1"

    def __init__(self, folder: Path, flags: Sequence[str], variables: Mapping[str, str]) -> None:
        self.folder = folder
        self.data = folder / "data"
        self.bucket = folder / "bucket"
        self.log = folder / "server.log"
        self.flags = list(flags)
        self.variables = dict(variables)
        self.port = self.http_port = 0
        self.bucket.mkdir(parents=True)
        self.start()

    def start(self, *, same_ports: bool = False) -> None:
        port, http_port = (self.port, self.http_port) if same_ports else (0, 0)
        command = [str(BINARY), "serve", "--data", str(self.data), "--mount", f"s3://bucket={self.bucket}"]
        command += ["--listen", f"{self.host}:{port}", "--http", f"{self.host}:{http_port}", *self.flags]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=os.environ | self.variables, stdout=subprocess.PIPE, stderr=log, text=True
            )
        ready = None
        try:
            ready = re.fullmatch(r"thawdb ready postgres=\S+:(\d+) http=\S+:(\d+)\n", first_line(self.process))
        finally:
            if not ready:
                self.kill()
        if not ready:
            raise RuntimeError(f"thawdb did not start:\n{self.log.read_text()}")
        self.port, self.http_port = int(ready[1]), int(ready[2])

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate(timeout=STOP_SECONDS)

    def kill(self) -> None:
        """SIGKILL, as in a crash. Does nothing to a server that has ended."""
        if self.process.returncode is None:
            self.process.kill()
            self.process.communicate(timeout=STOP_SECONDS)

    def restart(self, *, same_ports: bool = False) -> None:
        """Starts again on the same data, after a clean stop if it still runs."""
        if self.process.returncode is None:
            self.stop()
        self.start(same_ports=same_ports)

    @property
    def url(self) -> str:
        password = self.variables.get("THAWDB_PASSWORD")
        return f"postgresql://admin{f':{password}' if password else ''}@{self.host}:{self.port}/thawdb"

    @property
    def http_url(self) -> str:
        return f"http://{self.host}:{self.http_port}"

    def connect(self, **options: Any) -> psycopg.Connection[Row]:
        """A psycopg 3 connection, by default as ADMIN and with autocommit."""
        defaults: dict[str, Any] = {"autocommit": True}
        return psycopg.connect(self.url, **(defaults | options))

    def sql(self, script: str) -> list[Row]:
        """Runs statements in a new session, and returns the rows of the last."""
        with self.connect() as connection:
            cursor = connection.execute(script.encode())
            while cursor.nextset():
                pass
            return cursor.fetchall() if cursor.description else []
