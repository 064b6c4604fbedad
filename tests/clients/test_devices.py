"""`azure-iot-device`, which always uses TLS and port 8883."""

import time
from typing import Any

import pytest
from azure.iot.device import IoTHubDeviceClient, Message
from azure.iot.device.exceptions import CredentialError
from conftest import Server, eventually


def send(server: Server, credential: str, *messages: Message) -> None:
    is_token = credential.startswith("SharedAccessSignature")
    create = (
        IoTHubDeviceClient.create_from_sastoken
        if is_token
        else IoTHubDeviceClient.create_from_connection_string
    )
    trusted = server.certificate.read_text()
    options: dict[str, Any] = {"server_verification_cert": trusted, "connection_retry": False}
    client = create(credential, **options)
    try:
        client.connect()
        client.on_message_received = lambda _message: None
        for message in messages:
            client.send_message(message)
    finally:
        client.shutdown()


def test_a_query_sees_each_device_and_its_properties(tls_server: Server) -> None:
    query = tls_server.folder / "devices.sql"
    query.write_text(
        "SELECT km, IoTHub.ConnectionDeviceId AS device, IoTHub.MessageId AS id, "
        "GetMetadataPropertyValue(fleet, '[User].[zone]') AS zone INTO seen FROM fleet"
    )
    tls_server.run(f"job create devices {query}")
    posing = Message('{"km": 812, "IoTHub": {"ConnectionDeviceId": "pump:2"}}', message_id="m/1")
    posing.content_type, posing.content_encoding = "application/json", "utf-8"
    posing.custom_properties["zone"] = "b & c+d"
    send(tls_server, tls_server.run("hub device set fleet truck-1"), posing)
    tls_server.run("hub device set fleet pump:2")
    send(
        tls_server, tls_server.run("hub device connect fleet pump:2 --token"), Message('{"km": 0}')
    )
    expected = [
        {"km": 812, "device": "truck-1", "id": "m/1", "zone": "b & c+d"},
        {"km": 0, "device": "pump:2", "id": None, "zone": None},
    ]
    eventually(lambda: tls_server.rows("job rows devices"), lambda rows: rows == expected)
    assert tls_server.rows("hub read fleet")[0]["system"]["content-type"] == "application/json"


def test_a_device_is_refused_with_a_bad_key(
    tls_server: Server, monkeypatch: pytest.MonkeyPatch
) -> None:
    own = tls_server.run("hub device set fleet truck-1 --primary-key bWFkZSB1cA==")
    tls_server.run("hub device set fleet truck-2")
    for connection in [
        own.replace("bWFkZSB1cA==", "Z3Vlc3NlZA=="),
        own.replace("truck-1", "truck-2"),
        own.replace("truck-1", "unknown"),
        tls_server.run("hub device set fleet truck-3 --enabled false"),
    ]:
        with pytest.raises(CredentialError):
            send(tls_server, connection, Message("{}"))

    # A device whose clock is a day behind signs tokens that have expired.
    clock = time.time
    with monkeypatch.context() as patch, pytest.raises(CredentialError):
        patch.setattr(time, "time", lambda: clock() - 86_400)
        send(tls_server, own, Message("{}"))
    assert tls_server.rows("hub read fleet") == []
