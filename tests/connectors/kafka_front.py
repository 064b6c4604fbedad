"""Gives librdkafka's mock broker what it lacks: TLS, SASL, and finding an offset by time.

The tests sign in with kcat too, which holds this to the protocol.
"""

import base64
import hashlib
import hmac
import io
import os
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
from collections.abc import Generator

USER, PASSWORD = b"$ConnectionString", b"made-up"
LIST_OFFSETS, METADATA, HANDSHAKE, API_VERSIONS, AUTHENTICATE = 2, 3, 17, 18, 36
HASHES = {b"SCRAM-SHA-256": "sha256", b"SCRAM-SHA-512": "sha512"}
AUTHENTICATION_FAILED = 58
# Is sent each message of the client, and yields each answer with whether the user is now known.
Exchange = Generator[tuple[bytes, bool], bytes, None]


def string(text: bytes) -> bytes:
    return struct.pack(">h", len(text)) + text


def framed(body: bytes) -> bytes:
    return struct.pack(">i", len(body)) + body


def read_string(stream: io.BytesIO) -> bytes:
    return stream.read(max(0, int.from_bytes(stream.read(2), signed=True)))


def plain() -> Exchange:
    if (yield b"", False).split(b"\0")[1:] == [USER, PASSWORD]:
        yield b"", True


def scram(digest: str) -> Exchange:
    first = (yield b"", False).split(b",", 2)[2]
    user, nonce = (field[2:] for field in first.split(b",")[:2])
    salt = os.urandom(16)
    challenge = b"r=%sfront,s=%s,i=4096" % (nonce, base64.b64encode(salt))
    final, proof = (yield challenge, False).split(b",p=")
    salted = hashlib.pbkdf2_hmac(digest, PASSWORD, salt, 4096)
    own, theirs = (hmac.digest(salted, key, digest) for key in (b"Server Key", b"Client Key"))
    said = b",".join([first, challenge, final])
    signature = hmac.digest(hashlib.new(digest, theirs).digest(), said, digest)
    expected = bytes(a ^ b for a, b in zip(theirs, signature, strict=True))
    if (user, base64.b64decode(proof)) == (USER, expected):
        yield b"v=" + base64.b64encode(hmac.digest(own, said, digest)), True


class Front(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        self.is_known = False
        with (
            context.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(("127.0.0.1", broker_port)) as self.broker,
        ):
            requests, self.answers = client.makefile("rb"), self.broker.makefile("rb")
            while request := requests.read(int.from_bytes(requests.read(4))):
                client.sendall(framed(request[4:8] + self.answer(request)))

    def answer(self, request: bytes) -> bytes:
        api, version = struct.unpack_from(">hh", request)
        body = io.BytesIO(request[8:])
        read_string(body)
        if api == HANDSHAKE:
            mechanism = read_string(body)
            self.exchange = scram(HASHES[mechanism]) if mechanism in HASHES else plain()
            next(self.exchange)
            return struct.pack(">hi", 0, 1) + string(mechanism)
        if api == AUTHENTICATE:
            try:
                message, self.is_known = self.exchange.send(body.read()[4:])
            except StopIteration:
                refusal = struct.pack(">h", AUTHENTICATION_FAILED)
                return refusal + string(b"wrong password") + framed(b"")
            return struct.pack(">hh", 0, -1) + framed(message)
        assert self.is_known or api == API_VERSIONS
        self.broker.sendall(framed(request))
        answer: bytes = self.answers.read(int.from_bytes(self.answers.read(4)))[4:]
        if api == API_VERSIONS and version < 3:
            count = int.from_bytes(answer[2:6]) + 2
            more = struct.pack(">i6h", count, HANDSHAKE, 0, 1, AUTHENTICATE, 0, 0)
            return answer[:2] + more + answer[6:]
        if api == METADATA:
            return answer.replace(address(broker_port), address(port))
        if api == LIST_OFFSETS and version in (2, 3):
            body.read(9)
            topic, (_, partition, time) = read_string(body), struct.unpack(">iiq", body.read(16))
            if time >= 0:
                return answer[:-8] + struct.pack(">q", offset_at(topic.decode(), partition, time))
        return answer


def address(port: int) -> bytes:
    return b"127.0.0.1" + struct.pack(">i", port)


def offset_at(topic: str, partition: int, time: int) -> int:
    options = f"-C -e -q -b 127.0.0.1:{broker_port} -t {topic} -p {partition} -f %o,%T\\n"
    lines = subprocess.check_output(["kcat", *options.split()], text=True).splitlines()
    records = (map(int, line.split(",")) for line in lines)
    return next((offset for offset, own in records if own >= time), -1)


port = int(sys.argv[1])
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("server.crt", "server.key")
command = ["kcat", "-P", "-t", "idle", "-b", "127.0.0.1:1", "-X", "test.mock.num.brokers=1"]
with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as mock:
    assert mock.stderr
    broker_port = int(mock.stderr.readline().rsplit(":", 1)[1])
    socketserver.ThreadingTCPServer.daemon_threads = True
    socketserver.ThreadingTCPServer(("127.0.0.1", port), Front).serve_forever()
