"""Times the Kafka and MQTT connectors against kcat and mosquitto_sub.

    python3 benches/brokers.py [FRESHET]

FRESHET is a release build with the feature `kafka`. `.ci/services install kafka` and
`.ci/services install mosquitto` get the rest. Every run must account for every event.
"""

import argparse
import ctypes
import json
import os
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TOKEN = "a-token-made-up-for-benchmarks"
QUERY = """SELECT dspl, AVG(temp) AS temp, COUNT(*) AS events INTO out
FROM s TIMESTAMP BY time GROUP BY dspl, TumblingWindow(minute, 1)"""
# The mock keeps 5 MB of each partition.
PARTITIONS = 32
KAFKA_EVENTS = 1_200_000
# mosquitto_pub does not end after more lines than there are packet ids.
MQTT_EVENTS = 60_000


class Kafka:
    """librdkafka's mock broker, on a thread of this process."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("librdkafka.so.1")
        self.library.rd_kafka_new.restype = ctypes.c_void_p
        self.library.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
        self.library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        client = ctypes.c_void_p(self.library.rd_kafka_new(0, None, None, 0))
        self.cluster = ctypes.c_void_p(self.library.rd_kafka_mock_cluster_new(client, 1))
        self.address: str = self.library.rd_kafka_mock_cluster_bootstraps(self.cluster).decode()
        self.topics = 0

    def new_topic(self) -> str:
        self.topics += 1
        name = f"topic-{self.topics}"
        self.library.rd_kafka_mock_topic_create(self.cluster, name.encode(), PARTITIONS, 1)
        return name

    def kcat(self, topic: str, options: str) -> list[str]:
        return ["kcat", "-q", "-b", self.address, "-t", topic, *options.split()]

    def check_holds(self, topic: str, events: int) -> None:
        ends = [f"-t{topic}:{partition}:-1" for partition in range(PARTITIONS)]
        lines = run(["kcat", "-Q", "-b", self.address, *ends]).splitlines()
        assert sum(int(line.split()[-1]) for line in lines) == events


class Server:
    def __init__(self, url: str) -> None:
        self.url = url

    def call(self, method: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {TOKEN}"}
        request = urllib.request.Request(f"{self.url}/v1/jobs/j", data, headers, method=method)
        with urllib.request.urlopen(request) as answer:
            return json.load(answer)

    def put(self, url: str) -> None:
        self.call("PUT", {"query": QUERY, "inputs": {"s": url}})

    def await_events(self, events: int) -> None:
        deadline = time.monotonic() + 60
        while (status := self.call("GET"))["events_in"] < events:
            assert time.monotonic() < deadline, status
            time.sleep(0.02)
        assert status["events_in"] == events, status


@contextmanager
def background(command: list[str]) -> Iterator["subprocess.Popen[str]"]:
    environment = {**os.environ, "FRESHET_TOKEN": TOKEN}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def serve(freshet: str, data: str) -> Iterator[Server]:
    options = ["--data", data, "--listen", "127.0.0.1:0", "--allow-host", "127.0.0.1"]
    with background([freshet, "serve", *options]) as process:
        assert process.stdout
        yield Server(process.stdout.readline().split()[-1])


def run(command: list[str], text: str = "") -> str:
    return subprocess.run(command, input=text, capture_output=True, check=True, text=True).stdout


def timed(command: list[str], output: Path) -> float:
    with output.open("w") as file:
        start = time.perf_counter()
        subprocess.run(command, stdout=file, stderr=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start


def line_count(file: Path) -> int:
    return file.read_bytes().count(b"\n")


def compare(title: str, events: int, runs: int, trials: dict[str, Callable[[], float]]) -> None:
    """The first of `trials` is the service's own client."""
    rounds = [[trial() for trial in trials.values()] for _ in range(runs)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, seconds in zip(trials, medians, strict=True):
        print(f"| {title} | {name} | {events / seconds:,.0f} | {medians[0] / seconds:.2f} |")


def kafka(freshet: str, folder: Path, runs: int) -> None:
    broker, events, output = Kafka(), folder / "events.jsonl", folder / "output"
    run([freshet, "generate", "sensors", f"--count={KAFKA_EVENTS}", f"--output={events}"])
    (folder / "window.sql").write_text(QUERY)
    (folder / "copy.sql").write_text("SELECT time, dspl, temp, hmdt FROM s")
    produce = f"-P -l {events} -X linger.ms=50 -X sticky.partitioning.linger.ms=0"
    full = broker.new_topic()
    run(broker.kcat(full, produce))
    url = f"kafka://{broker.address}/{full}"

    def kcat_reads() -> float:
        unthrottled = "-X queued.min.messages=10000000 -X queued.max.messages.kbytes=2000000"
        seconds = timed(broker.kcat(full, f"-C -c {KAFKA_EVENTS} {unthrottled}"), output)
        assert line_count(output) == KAFKA_EVENTS
        return seconds

    def run_reads() -> float:
        seconds = timed([freshet, "run", f"{folder}/window.sql", "--input", url], output)
        rows = map(json.loads, output.read_text().splitlines())
        assert sum(row["events"] for row in rows) == KAFKA_EVENTS
        return seconds

    def job_reads() -> float:
        with serve(freshet, tempfile.mkdtemp(dir=folder)) as server:
            start = time.perf_counter()
            server.put(url)
            server.await_events(KAFKA_EVENTS)
            return time.perf_counter() - start

    def writes(command: Callable[[str], list[str]]) -> float:
        topic = broker.new_topic()
        seconds = timed(command(topic), output)
        broker.check_holds(topic, KAFKA_EVENTS)
        return seconds

    def copy_to(topic: str) -> list[str]:
        sink = f"kafka://{broker.address}/{topic}?key=dspl"
        return [freshet, "run", f"{folder}/copy.sql", f"--input={events}", f"--output={sink}"]

    readers = {"`kcat -C`": kcat_reads, "`freshet run`": run_reads, "a server's job": job_reads}
    compare("Kafka in", KAFKA_EVENTS, runs, readers)
    writers: dict[str, Callable[[], float]] = {
        "`kcat -P`": lambda: writes(lambda topic: broker.kcat(topic, produce)),
        "`freshet run`, keyed": lambda: writes(copy_to),
    }
    compare("Kafka out", KAFKA_EVENTS, runs, writers)


def mqtt(freshet: str, folder: Path, runs: int) -> None:
    """Each client makes a session, leaves, and is timed taking what was queued meanwhile."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    lines = run([freshet, "generate", "sensors", f"--count={MQTT_EVENTS}"])
    output = folder / "output"

    def client(program: str, topic: str, options: str) -> list[str]:
        return [program, "-h", "127.0.0.1", "-p", port, "-q", "1", "-t", topic, *options.split()]

    def sub_reads() -> float:
        topic = os.urandom(8).hex()
        session = f"-V 5 -c -i {topic} --nodelay -D connect receive-maximum 1024"
        run(client("mosquitto_sub", topic, f"{session} -E"))
        run(client("mosquitto_pub", topic, "-l"), lines)
        seconds = timed(client("mosquitto_sub", topic, f"{session} -C {MQTT_EVENTS}"), output)
        assert line_count(output) == MQTT_EVENTS
        return seconds

    def job_reads(version: str) -> float:
        topic, data = os.urandom(8).hex(), tempfile.mkdtemp(dir=folder)
        with serve(freshet, data) as server:
            server.put(f"mqtt://127.0.0.1:{port}/{topic}?version={version}")
        run(client("mosquitto_pub", topic, "-l"), lines)
        start = time.perf_counter()
        with serve(freshet, data) as server:
            server.await_events(MQTT_EVENTS)
            return time.perf_counter() - start

    with background([f"{ROOT}/.ci/services", "start", "mosquitto", port, f"{folder}/mosquitto"]):
        greet = client("mosquitto_pub", "ready", "-n")
        while subprocess.run(greet, capture_output=True, check=False).returncode:
            time.sleep(0.1)
        readers: dict[str, Callable[[], float]] = {
            "`mosquitto_sub`": sub_reads,
            "a server's job": lambda: job_reads("5"),
            "a server's job, MQTT 3.1.1": lambda: job_reads("3.1.1"),
        }
        compare("MQTT in", MQTT_EVENTS, runs, readers)


def main() -> None:
    suites = {"kafka": kafka, "mqtt": mqtt}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("freshet", nargs="?", default=f"{ROOT}/target/release/freshet")
    parser.add_argument("--runs", type=int, default=3, help="the median is given")
    parser.add_argument("--only", choices=suites)
    arguments = parser.parse_args()
    print("| Connector | Client | Events a second | Against its own |\n|---|---|--:|--:|")
    for name in [arguments.only] if arguments.only else suites:
        with tempfile.TemporaryDirectory() as folder:
            suites[name](arguments.freshet, Path(folder), arguments.runs)


if __name__ == "__main__":
    main()
