"""Time each format beside DuckDB, and each object store beside a bulk client.

stores.py FRESHET [formats|minio|azurite]...; the stores are those of `.ci/services install NAME`.
"""

import argparse
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

import answers
import datasets
import workloads
from measure import measure

HERE = Path(__file__).resolve().parent
SERVICES = HERE.parent / ".ci/services"
TOOLS = Path(os.environ.get("FRESHET_SERVICES", HERE.parent / "target/services"))
TUMBLING = next(it for it in workloads.STANDARD if it.name == "tumbling")
KEY = "bWFkZS11cA=="  # made up, as in .ci/services.d
BY_DUCKDB = {
    "csv": "FORMAT csv, TIMESTAMPFORMAT '%Y-%m-%dT%H:%M:%S.%gZ'",
    "parquet": "FORMAT parquet",
    "jsonl.zst": "FORMAT json, COMPRESSION zstd, TIMESTAMPFORMAT '%Y-%m-%dT%H:%M:%S.%gZ'",
}


@dataclass(frozen=True)
class Bench:
    freshet: Path
    work: Path
    events: int
    few: int
    repeats: int

    def data(self, events: int) -> Path:
        return datasets.cached("plain", events, self.work, self.freshet) / "events.jsonl"

    def run(self, query: Path, source: object, output: object) -> list[str]:
        return [str(self.freshet), "run", str(query), f"--input={source}", f"--output={output}"]

    def copy(self, source: object, output: object) -> list[str]:
        return self.run(HERE / "queries/star.sql", source, output)

    def converted(self, suffix: str) -> Path:
        """The events in another format, as DuckDB writes it if it can."""
        lines = self.data(self.events)
        path = self.work / f"events-{self.events}.{suffix}"
        if not path.exists():
            partial = path.with_name(f"partial.{suffix}")
            if suffix in BY_DUCKDB:
                duckdb.execute(f"COPY (FROM '{lines}') TO '{partial}' ({BY_DUCKDB[suffix]})")
            elif suffix == "avro":
                subprocess.run(self.copy(lines, partial), check=True)
            else:
                partial.write_bytes(zlib.compress(lines.read_bytes(), 1, wbits=-15))
            partial.rename(path)
        return path

    def report(self, name: str, commands: dict[str, list[str]]) -> None:
        """The commands take turns. The first is ours."""
        seconds: dict[str, list[float]] = {who: [] for who in commands}
        for _ in range(self.repeats):
            for who, command in commands.items():
                result = measure(command, self.work, cores=2, limit_s=300)
                if result.exit_code != 0:
                    sys.exit(f"{name}: {who} failed; see {self.work / 'log.txt'}")
                seconds[who].append(result.seconds)
        medians = {who: statistics.median(own) for who, own in seconds.items()}
        ours, *rivals = medians.values()
        times = [f"{who} {own:.2f} s" for who, own in medians.items()]
        print(name, *times, *(f"ratio {it / ours:.2f}" for it in rivals), sep="\t", flush=True)

    def check(self, name: str) -> None:
        got, expected = self.work / "ours.jsonl", self.work / "theirs.jsonl"
        if problem := answers.check(got, expected, TUMBLING.outputs["output"], frozenset()).problem:
            sys.exit(f"{name}: {problem}")

    def duckdb(self, events: Path) -> list[str]:
        sites, runner = self.data(self.events).with_name("sites.csv"), "peers/duckdb/run.py"
        arguments = [HERE / runner, "tumbling", events, sites, "theirs.jsonl", 2]
        return [sys.executable, *map(str, arguments)]


def formats(bench: Bench) -> None:
    for suffix in [*BY_DUCKDB, "avro", "jsonl.deflate"]:
        path = bench.converted(suffix)
        commands = {"freshet": bench.run(TUMBLING.query, path, "ours.jsonl")}
        rival = {"duckdb": bench.duckdb(path)} if suffix in BY_DUCKDB else {}
        bench.report(f"tumbling from {suffix}", commands | rival)
        bench.check(suffix)
    for name in ["out.jsonl", "out.json?format=json-array", "out.csv", "out.avro", "out.parquet"]:
        bench.report(f"copy to {name}", {"freshet": bench.copy(bench.data(bench.few), name)})


@contextmanager
def service(name: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        command = [str(SERVICES), "start", name, str(port), folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                while server.poll() is None:
                    with socket.socket() as probe:
                        if probe.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    time.sleep(0.1)
                yield port
            finally:
                server.terminate()


def store(bench: Bench, name: str) -> None:
    """Each side moves the same file. Freshet also decodes every event, and encodes it again."""
    with service(name) as port:
        if name == "minio":
            keys = f"access_key_id=freshet&secret_access_key={KEY}"
            url = f"s3://data/{{}}?endpoint=http://127.0.0.1:{port}&{keys}"
            alias = f"MC_HOST_store=http://freshet:{KEY}@127.0.0.1:{port}"
            client, make, copy, root = "mc", "mb", "cp", "store/data"
            tool = ["env", alias, str(TOOLS / "minio-client/bin/mc"), "--quiet", "--config-dir=mc"]
        else:
            endpoint = f"http://127.0.0.1:{port}/freshet"
            url = f"az://data/{{}}?endpoint={endpoint}&account=freshet&account_key={KEY}"
            client, make, copy = "rclone", "mkdir", "copyto"
            root = f":azureblob,account=freshet,key='{KEY}',endpoint='{endpoint}':data"
            tool = [str(TOOLS / "rclone/bin/rclone"), "--config=", "--ignore-times"]
        subprocess.run([*tool, make, root], cwd=bench.work, check=True, stdout=subprocess.DEVNULL)
        lines, stored = bench.data(bench.few), f"{root}/events.jsonl"
        upload, download = [*tool, copy, str(lines), stored], [*tool, copy, stored, "fetched"]
        for kind, path in [("one object", "out.jsonl"), ("dated objects", "{date}/{time}/")]:
            ours = bench.copy(lines, url.format(path))
            bench.report(f"{name}, write {kind}", {"freshet": ours, client: upload})
        ours = bench.run(TUMBLING.query, url.format("events.jsonl"), "ours.jsonl")
        bench.report(f"{name}, tumbling from one object", {"freshet": ours, client: download})
        subprocess.run(bench.duckdb(lines), cwd=bench.work, check=True)
        bench.check(name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("freshet", type=Path)
    parser.add_argument("parts", nargs="*", default=["formats", "minio", "azurite"])
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "freshet-bench")
    parser.add_argument("--events", type=int, default=10_000_000, help="for reading formats")
    parser.add_argument("--few", type=int, default=2_000_000, help="for all else")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    paths = given.freshet.resolve(), given.work.resolve()
    bench = Bench(*paths, given.events, given.few, given.repeats)
    for part in given.parts:
        if part == "formats":
            formats(bench)
        else:
            store(bench, part)


if __name__ == "__main__":
    main()
