"""`azure-eventhub` and `@azure/event-hubs`."""

import itertools
import json
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

import pytest
from azure.eventhub import EventData, EventHubConsumerClient, EventHubProducerClient
from azure.eventhub.exceptions import AuthenticationError, EventHubError
from conftest import DEADLINE, ROOT, Server, eventually


def producer(connection: str, **options: Any) -> EventHubProducerClient:
    return EventHubProducerClient.from_connection_string(connection, retry_total=0, **options)


def receive(connection: str, count: int, client: Any = None, **start: Any) -> list[EventData]:
    """The first `count` events. An error of the consumer is raised here."""
    consumer = EventHubConsumerClient.from_connection_string(
        connection, "$Default", retry_total=0, **(client or {})
    )
    results: queue.Queue[EventData | Exception] = queue.Queue()

    def put(_context: object, result: Any) -> None:
        results.put(result)

    def take() -> EventData:
        result = results.get(timeout=DEADLINE)
        if isinstance(result, Exception):
            raise result
        return result

    options = {"on_event": put, "on_error": put, "starting_position": "-1", **start}
    threading.Thread(target=consumer.receive, kwargs=options, daemon=True).start()
    with consumer:
        return [take() for _ in range(count)]


def refused_connections(server: Server) -> dict[str, str]:
    """Connection strings that must not let anyone send, by what is wrong with them."""
    good = server.run("hub policy set fleet send --rights send --primary-key made-up")
    publisher = "hub policy connect fleet send --publisher"
    server.run("hub publisher revoke fleet stolen")
    expired = server.run(f"{publisher} late --valid-for 1ms")
    time.sleep(1.1)
    own = server.run(f"{publisher} truck-1")
    return {
        "wrong": good.replace("made-up", "guessed"),
        "expired": expired,
        "revoked": server.run(f"{publisher} stolen"),
        "another's": own.replace("=fleet/publishers/truck-1", "=fleet/publishers/truck-2"),
        "too wide": own.replace("=fleet/publishers/truck-1", "=fleet"),
        "no right": server.run("hub policy set fleet listen --rights listen"),
    }


def test_python_sends_describes_and_receives(server: Server) -> None:
    connection = server.run("hub policy set fleet app --rights send,listen")
    single = EventData(b"\x00\xff not text")
    single.properties = {"Zone": "north", "axles": 3, "load": 2.5, "full": True}
    single.message_id, single.content_type = "m1", "application/octet-stream"
    with producer(connection) as client:
        assert client.get_eventhub_properties()["partition_ids"] == ["0", "1", "2", "3"]
        assert client.get_partition_properties("3")["is_empty"]
        client.send_event(single, partition_id="3")
        batch, sent = client.create_batch(partition_key="truck-1"), 0
        with pytest.raises(ValueError, match="size limit"):
            for sent in itertools.count():
                batch.add(EventData(json.dumps({"n": sent, "padding": "x" * 1000})))
        client.send_batch(batch)
        client.send_event(EventData("y" * 500_000), partition_id="3")
        last = client.get_partition_properties("3")
    assert last["last_enqueued_sequence_number"] == sent + 1

    events = receive(connection, sent + 2, partition_id="3")
    assert [event.sequence_number for event in events] == list(range(sent + 2))
    assert [event.body_as_json()["n"] for event in events[1:-1]] == list(range(sent))
    first = events[0]
    assert b"".join(first.raw_amqp_message.body) == b"\x00\xff not text"
    assert first.properties == {b"Zone": b"north", b"axles": 3, b"load": 2.5, b"full": True}
    assert (first.message_id, first.content_type) == ("m1", "application/octet-stream")
    assert (events[1].partition_key, events[-1].body_as_str()) == (b"truck-1", "y" * 500_000)
    for position, number in [(events[7].offset, 8), (20, 21), (first.enqueued_time, 1)]:
        options = {"track_last_enqueued_event_properties": True, "owner_level": 1}
        later = receive(connection, 1, partition_id="3", starting_position=position, **options)
        assert later[0].sequence_number == number


def test_python_uses_tls_and_reads_every_partition(tls_server: Server) -> None:
    connection = tls_server.run("hub policy set fleet app --rights manage")
    trust = {"connection_verify": str(tls_server.certificate)}
    with producer(connection, **trust) as client:
        for partition in "0123":
            client.send_batch([EventData(partition)], partition_id=partition)
    assert sorted(event.body_as_str() for event in receive(connection, 4, trust)) == list("0123")


def test_python_is_refused_with_a_bad_token(server: Server) -> None:
    for fault, connection in refused_connections(server).items():
        with pytest.raises(EventHubError), producer(connection) as client:
            client.send_event(EventData(fault))
    with pytest.raises(AuthenticationError):
        wrong = server.run("hub policy connect fleet send").replace("made-up", "guessed")
        receive(wrong, 1, partition_id="0")
    with producer(server.run("hub policy connect fleet send --publisher truck-1")) as client:
        client.send_event(EventData("{}"))
        server.run("hub publisher revoke fleet truck-1")
        with pytest.raises(EventHubError):
            client.send_event(EventData("{}"))
    assert [event["key"] for event in server.rows("hub read fleet")] == ["truck-1"]


@pytest.mark.parametrize("fixture", ["server", "tls_server"])
def test_node_sends_receives_and_is_refused(fixture: str, request: pytest.FixtureRequest) -> None:
    server: Server = request.getfixturevalue(fixture)
    connections = {
        "refused": refused_connections(server),
        "app": server.run("hub policy set fleet app --rights send,listen"),
        "publisher": server.run("hub policy connect fleet send --publisher truck-1"),
    }
    environment = {"PATH": os.environ["PATH"], "CONNECTIONS": json.dumps(connections)}
    if fixture == "tls_server":
        environment["NODE_EXTRA_CA_CERTS"] = str(server.certificate)
    script = Path(__file__).parent / "dist" / "event-hubs.js"
    subprocess.run(["node", script], env=environment, check=True, timeout=2 * DEADLINE)
    assert json.loads(server.run("hub show fleet"))["events"] == 3002


def test_the_truck_example_gives_the_rows_of_a_file_run(server: Server) -> None:
    query, data = "queries/truck-departures.sql", "examples/data/trucks.csv"
    server.run("hub create trucks")
    server.run(f"job create departures {query}")
    connection = server.run("hub policy set trucks plants --rights send")
    sender = [sys.executable, "examples/event-hubs/send_trucks.py", data]
    subprocess.run(sender, cwd=ROOT, env={"EVENT_HUB_CONNECTION": connection}, check=True)
    server.kill()
    server.start()
    eventually(lambda: server.run("job list"), lambda jobs: '"running"' in jobs)

    def rows() -> list[str]:
        closed, still_open = (
            server.run("job rows departures"),
            server.run("job rows departures --open"),
        )
        return sorted(closed.splitlines() + still_open.splitlines())

    expected = sorted(server.run(f"run {query} --input {data}").splitlines())
    assert len(expected) > 10
    eventually(rows, lambda found: found == expected)


def test_python_loses_no_acknowledged_batch_to_sigkill(server: Server) -> None:
    connection, acknowledged = server.run("hub policy set fleet app --rights send"), 0
    killer = threading.Thread(target=server.kill)
    with pytest.raises(EventHubError), producer(connection) as client:
        while True:
            client.send_batch([EventData(json.dumps({"batch": acknowledged}))] * 20)
            acknowledged += 1
            if acknowledged == 50:
                killer.start()
    killer.join()
    server.start()
    batches = sorted(event["event"]["batch"] for event in server.rows("hub read fleet"))
    assert acknowledged >= 50
    assert batches[: 20 * acknowledged] == sorted(list(range(acknowledged)) * 20)
