"""Times the database and webhook connectors against each service's own bulk client.

    .ci/services install postgres && .ci/services install mongodb    # sqlite3 and curl too
    python benches/databases.py target/release/freshet [--rows N] [sqlite postgres mongodb webhook]

Freshet runs a query over a CSV file into the service. The client then loads the very rows that this
stored, `_id` and `_time` included, into a table with the same index.
"""

import argparse
import json
import os
import signal
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(os.environ.get("FRESHET_SERVICES", ROOT / "target/services"))
COPY = (
    "SELECT System.Timestamp() AS at, truck, plant, customer, tonnes FROM s TIMESTAMP BY departed"
)
LOOK_UP = "SELECT r.at, r.truck, r.plant, r.customer, r.tonnes FROM s JOIN r ON s.id = r._id"

Command = list[str | Path]


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def seconds(command: Command) -> float:
    start = time.perf_counter()
    run(*command)
    return time.perf_counter() - start


@contextmanager
def service(name: str) -> Iterator[tuple[str, str]]:
    """Gives its port and its folder."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, open(f"{name}.log", "w") as log:
        command: Command = [ROOT / ".ci/services", "start", name, str(port), folder]
        process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            ready = ("ready to accept connections", "Waiting for connections")
            while not any(words in Path(log.name).read_text() for words in ready):
                if process.poll() is not None:
                    raise SystemExit(Path(log.name).read_text())
                time.sleep(0.1)
            yield str(port), folder
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()


@dataclass
class Bench:
    freshet: Path
    rows: int
    repeats: int

    def write(self, url: str) -> Command:
        return [self.freshet, "run", "copy.sql", "--input", "trucks.csv", "--output", url]

    def read(self, url: str) -> Command:
        return [self.freshet, "run", "look-up.sql", "-i", "s=one.csv", "-r", f"r={url}"]

    def compare(
        self,
        case: str,
        own: Callable[[int], Command],
        client: Callable[[int], Command],
        count: Callable[[int], list[int]] | None = None,
    ) -> None:
        """Each function takes the number of the turn. `count` gives the rows that both stored."""
        turns = range(self.repeats)
        times = [(seconds(own(turn)), seconds(client(turn))) for turn in turns]
        if count and any(count(turn) != [self.rows] * 2 for turn in turns):
            raise SystemExit(f"{case}: rows are missing")
        ours, theirs = (self.rows / statistics.median(side) for side in zip(*times, strict=True))
        print(f"| {case} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |", flush=True)

    def sqlite(self) -> None:
        first = "sqlite://first.db?table=t"
        run(*self.write(first))
        Path("rows.csv").write_text(run("sqlite3", "-csv", "first.db", "SELECT * FROM t"))
        schema = run("sqlite3", "first.db", ".schema t")
        self.compare(
            "SQLite out, `.import`",
            lambda turn: self.write(f"sqlite://a{turn}.db?table=t"),
            lambda turn: ["sqlite3", f"b{turn}.db", schema, ".import --csv rows.csv t"],
            lambda turn: [
                int(run("sqlite3", f"{side}{turn}.db", "SELECT count(*) FROM t")) for side in "ab"
            ],
        )
        self.compare(
            "SQLite in, `sqlite3 -json`",
            lambda _: self.read(first),
            lambda _: ["sqlite3", "-json", "first.db", ".once out.json", "SELECT * FROM t"],
        )

    def postgres(self) -> None:
        with service("postgres") as (port, folder):
            url = f"postgres://freshet:made-up@127.0.0.1:{port}/postgres?table="
            psql: Command = ["psql", "-XAt", "-h", folder, "-p", port, "postgres", "freshet"]
            run(*self.write(url + "first"))
            run(*psql, "-c", r"\copy first TO rows.csv CSV")
            self.compare(
                r"PostgreSQL out, `\copy`",
                lambda turn: self.write(f"{url}a{turn}"),
                lambda turn: [
                    *psql,
                    *("-c", f"CREATE TABLE b{turn} (LIKE first INCLUDING ALL)"),
                    *("-c", rf"\copy b{turn} FROM rows.csv CSV"),
                ],
                lambda turn: [
                    int(run(*psql, "-c", f"SELECT count(*) FROM {side}{turn}")) for side in "ab"
                ],
            )
            self.compare(
                r"PostgreSQL in, `\copy` of JSON",
                lambda _: self.read(url + "first"),
                lambda _: [*psql, "-c", r"\copy (SELECT to_json(first) FROM first) TO out.json"],
            )

    def mongodb(self) -> None:
        with service("mongodb") as (port, _):
            url = f"mongodb://127.0.0.1:{port}/d"
            export: Command = [TOOLS / "mongodb/bin/mongoexport", url]
            load: Command = [TOOLS / "mongodb/bin/mongoimport", url, "--file=rows.json"]
            run(*self.write(f"{url}?collection=first"))
            run(*export, "--collection=first", "--out=rows.json")
            last = f"--skip={self.rows - 1}"
            self.compare(
                "MongoDB out, `mongoimport`",
                lambda turn: self.write(f"{url}?collection=a{turn}"),
                lambda turn: [*load, f"--collection=b{turn}"],
                lambda turn: [
                    self.rows - 1 + run(*export, f"--collection={side}{turn}", last).count("\n")
                    for side in "ab"
                ],
            )

    def webhook(self) -> None:
        taken: dict[str, int] = {}
        bodies: list[bytes] = []

        class Receiver(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["content-length"]))
                taken[self.path] = taken.get(self.path, 0) + len(json.loads(body))
                if self.path == "/first":
                    bodies.append(body)
                self.send_response_only(204)
                self.end_headers()

        with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            url = f"http://127.0.0.1:{server.server_port}/"
            run(*self.write(url + "first"))
            for at, body in enumerate(bodies):
                Path(f"{at}.json").write_bytes(body)

            def curl(turn: int) -> Command:
                post = f'url = "{url}b{turn}"\nnoproxy = "*"\ndata-binary = "@{{}}.json"\n'
                Path("posts").write_text("next\n".join(map(post.format, range(len(bodies)))))
                return ["curl", "--config", "posts"]

            self.compare(
                "Webhook out, `curl`",
                lambda turn: self.write(f"{url}a{turn}"),
                curl,
                lambda turn: [taken[f"/{side}{turn}"] for side in "ab"],
            )
            server.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("freshet", type=Path, help="a release build with every feature")
    parser.add_argument("cases", nargs="*", default=["sqlite", "postgres", "mongodb", "webhook"])
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_intermixed_args()
    bench = Bench(arguments.freshet.resolve(), arguments.rows, arguments.repeats)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("copy.sql").write_text(COPY)
        Path("look-up.sql").write_text(LOOK_UP)
        Path("one.csv").write_text("id\nnone\n")
        run(bench.freshet, "generate", "trucks", f"--count={bench.rows}", "--output=trucks.csv")
        print("| Connector and client | Freshet, rows/s | Client, rows/s | Ratio |")
        print("|---|--:|--:|--:|")
        for case in arguments.cases:
            getattr(bench, case)()


if __name__ == "__main__":
    main()
