"""Sends truck departures with Microsoft's Event Hubs client. Nothing here knows of Freshet.

Usage: EVENT_HUB_CONNECTION=... python send_trucks.py trucks.csv
"""

import csv
import json
import os
import sys

from azure.eventhub import EventData, EventHubProducerClient


def main() -> None:
    producer = EventHubProducerClient.from_connection_string(os.environ["EVENT_HUB_CONNECTION"])
    with producer, open(sys.argv[1], newline="", encoding="utf-8") as departures:
        for departure in csv.DictReader(departures):
            event = EventData(json.dumps({**departure, "tonnes": float(departure["tonnes"])}))
            producer.send_event(event, partition_key=departure["plant"])


if __name__ == "__main__":
    main()
