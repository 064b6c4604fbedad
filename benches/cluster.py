"""Time two processes of one worker against one of two, and a live job's loss of a worker."""

from __future__ import annotations

import sys

sys.dont_write_bytecode = True  # nothing is written beside the scripts

import argparse
import filecmp
import json
import os
import re
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any

import datasets
from workloads import STANDARD, Workload

TOKEN = secrets.token_hex()
ENVIRONMENT = os.environ | {"FRESHET_CLUSTER_SECRET": secrets.token_hex(), "FRESHET_TOKEN": TOKEN}
# For each way to run, the options of each process that is started by hand.
WAYS = {
    "threads": [["--workers=2"]],
    "processes": [["--workers=1", "--processes=2"]],
    "encrypted": [["--workers=1", "--hosts=hosts", f"--process={i}"] for i in range(2)],
}


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as port:
        return f"127.0.0.1:{port.getsockname()[1]}"


def run(command: list[str], way: str, folder: Path) -> tuple[float, str]:
    """The seconds that it took, and what process 0 said."""
    (folder / "hosts").write_text(f"{free_address()}\n{free_address()}\n")
    (folder / way).unlink(missing_ok=True)
    start = time.perf_counter()
    processes = [
        subprocess.Popen(
            [*command, f"--output={way}", *options],
            cwd=folder,
            env=ENVIRONMENT,
            stderr=subprocess.PIPE,
            text=True,
        )
        for options in WAYS[way]
    ]
    said = [process.communicate()[1] for process in processes]
    if any(process.returncode for process in processes):
        sys.exit("".join(said))
    return time.perf_counter() - start, said[0]


def file_row(freshet: Path, workload: Workload, data: Path, repeats: int, folder: Path) -> str:
    command = [str(freshet), "run", str(workload.query), f"--input={data / 'events.jsonl'}"]
    if workload.name == "reference":
        command.append(f"--reference=sites={data / 'sites.csv'}")
    rounds = [{way: run(command, way, folder) for way in WAYS} for _ in range(repeats)]
    if not all(filecmp.cmp(folder / "threads", folder / way, shallow=False) for way in WAYS):
        sys.exit(f"{workload.name}: the outputs differ")
    threads, *others = (median(runs[way][0] for runs in rounds) for way in WAYS)
    shares = " | ".join(f"{seconds:.2f} | {threads / seconds:.0%}" for seconds in others)
    sent = re.findall(r"([\d.]+) bytes for each event", rounds[0]["encrypted"][1])[0]
    return f"| {workload.name} | {threads:.2f} | {shares} | {sent} |"


class Server:
    def __init__(self, freshet: Path, folder: Path, stack: ExitStack) -> None:
        self.freshet, self.stack = freshet, stack
        self.address, self.door = free_address(), free_address()
        options = [f"--data={folder}", f"--listen={self.address}", f"--cluster-listen={self.door}"]
        said = self.start("serve", *options).stdout
        assert said and said.readline().startswith(b"listening")

    def start(self, *words: str) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [self.freshet, *words],
            env=ENVIRONMENT,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def call(self, method: str, path: str, body: bytes | None = None) -> Any:
        with closing(HTTPConnection(self.address)) as connection:
            connection.request(method, path, body, {"Authorization": f"Bearer {TOKEN}"})
            answer = connection.getresponse()
            assert answer.status < 300, answer.read()
            return json.load(answer)

    def seconds_until(self, holds: Callable[[Any], bool]) -> float:
        start = time.perf_counter()
        while not holds(status := self.call("GET", "/v1/jobs/job")):
            assert time.perf_counter() < start + 120, status
            time.sleep(0.01)
        return time.perf_counter() - start

    def seconds_until_on(self, processes: int) -> float:
        return self.seconds_until(lambda status: len(status["processes"]) == processes)


def live_row(freshet: Path, workload: Workload, data: Path, folder: Path) -> str:
    lines = (data / "events.jsonl").read_bytes().splitlines(keepends=True)
    sends = [b"".join(lines[at : at + 5000]) for at in range(0, len(lines), 5000)]
    with ExitStack() as stack:
        server = Server(freshet, folder / workload.name, stack)
        join = ("worker", f"--join={server.door}", "--workers=1")
        worker = server.start(*join)
        server.call("PUT", "/v1/hubs/sensors", b"{}")
        job = json.dumps({"query": workload.query.read_text()}).encode()
        server.call("PUT", "/v1/jobs/job", job)
        server.seconds_until_on(2)

        start = time.perf_counter()
        with ThreadPoolExecutor(4) as senders:
            list(senders.map(lambda it: server.call("POST", "/v1/hubs/sensors/events", it), sends))
        server.seconds_until(lambda status: status["events_in"] == len(lines))
        rate = len(lines) / (time.perf_counter() - start) / 1e6

        worker.kill()
        killed = server.seconds_until_on(1)
        worker = server.start(*join)
        joined = server.seconds_until_on(2)
        worker.send_signal(signal.SIGSTOP)
        frozen = server.seconds_until_on(1)
    return f"| {workload.name} | {rate:.2f} | {killed:.1f} | {frozen:.1f} | {joined:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("freshet", type=Path, help="the binary")
    parser.add_argument("names", nargs="*", help="workloads, or live; default: all")
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "freshet-bench")
    args = parser.parse_args()
    freshet, work = args.freshet.resolve(), args.work.resolve()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    data = datasets.cached("plain", args.events, work, freshet)
    with tempfile.TemporaryDirectory(dir=work) as name:
        print("| workload | threads, s | processes, s | | encrypted, s | | bytes an event |")
        for workload in (w for w in STANDARD if w.name in args.names or not args.names):
            print(file_row(freshet, workload, data, args.repeats, Path(name)), flush=True)
        if "live" in args.names or not args.names:
            print("\n| live job | M events/s | worker killed, s | frozen, s | joins, s |")
            for workload in (w for w in STANDARD if w.name in ("tumbling", "absence")):
                print(live_row(freshet, workload, data, Path(name)), flush=True)


if __name__ == "__main__":
    main()
