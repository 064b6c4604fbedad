"""A server with the hub `fleet`, on a loopback address of its own."""

import json
import os
import random
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import pytest

Seen = TypeVar("Seen")
ROOT = Path(__file__).parents[2]
DEADLINE = 90


class Server:
    """The clients' ports are fixed, so it is the address that differs from test to test."""

    def __init__(self, folder: Path, tls: bool) -> None:
        self.folder = folder
        self.host = ".".join(["127", *(str(random.randint(1, 254)) for _ in range(3))])
        self.certificate = folder / "cert.pem"
        self.environment = {"HOME": str(folder), "FRESHET_TOKEN": "made-up-for-tests"}
        self.options = [
            f"--listen={self.host}:0",
            f"--amqp-listen={self.host}:{5671 if tls else 5672}",
            f"--mqtt-listen={self.host}:8883",
        ]
        if tls:
            self.make_certificate()
        self.start()

    def make_certificate(self) -> None:
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:{self.host} "
            "-addext basicConstraints=CA:FALSE"
        )
        subprocess.run(request.split(), cwd=self.folder, check=True, capture_output=True)
        self.options += ["--tls-cert=cert.pem", "--tls-key=key.pem"]
        self.environment["FRESHET_CA"] = str(self.certificate)

    def start(self) -> None:
        command = [os.environ["FRESHET"], "serve", "--data=data", *self.options]
        self.process = subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE, text=True
        )
        assert self.process.stdout
        self.environment["FRESHET_URL"] = self.process.stdout.readline().split()[-1]

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def run(self, line: str) -> str:
        """What `freshet` prints, given these words in the project's root."""
        command = [os.environ["FRESHET"], *line.split()]
        return subprocess.check_output(command, cwd=ROOT, env=self.environment, text=True).strip()

    def rows(self, line: str) -> list[Any]:
        return [json.loads(row) for row in self.run(line).splitlines()]


def eventually(look: Callable[[], Seen], test: Callable[[Seen], bool]) -> Seen:
    deadline = time.monotonic() + DEADLINE
    while not test(seen := look()):
        assert time.monotonic() < deadline, f"gave up waiting, having last seen {seen}"
        time.sleep(0.05)
    return seen


def serve(folder: Path, tls: bool) -> Iterator[Server]:
    server = Server(folder, tls)
    try:
        server.run("hub create fleet --partitions 4")
        yield server
    finally:
        server.kill()


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    yield from serve(tmp_path, tls=False)


@pytest.fixture
def tls_server(tmp_path: Path) -> Iterator[Server]:
    yield from serve(tmp_path, tls=True)
