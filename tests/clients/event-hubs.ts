// The Node half of test_event_hubs.py, which starts the server and gives the connection strings.

import assert from "node:assert/strict";
import {
  EventHubConsumerClient,
  EventHubProducerClient,
  earliestEventPosition,
  type EventPosition,
  type ReceivedEventData,
} from "@azure/event-hubs";

interface Connections {
  app: string;
  publisher: string;
  refused: Record<string, string>;
}

const connections = JSON.parse(process.env.CONNECTIONS ?? "") as Connections;
const options = { retryOptions: { maxRetries: 0 } };
const BATCHED = 3000;

async function produce(
  connection: string,
  work: (producer: EventHubProducerClient) => Promise<void>,
): Promise<void> {
  const producer = new EventHubProducerClient(connection, options);
  try {
    await work(producer);
  } finally {
    await producer.close();
  }
}

/** The first `count` events of partition 3. */
async function receive(count: number, startPosition: EventPosition): Promise<ReceivedEventData[]> {
  const consumer = new EventHubConsumerClient("$Default", connections.app, options);
  const events: ReceivedEventData[] = [];
  await new Promise<void>((resolve, reject) => {
    const handlers = {
      async processEvents(batch: ReceivedEventData[]): Promise<void> {
        if (events.push(...batch) >= count) resolve();
      },
      async processError(error: Error): Promise<void> {
        reject(error);
      },
    };
    consumer.subscribe("3", handlers, {
      startPosition,
      maxBatchSize: 500,
      maxWaitTimeInSeconds: 1,
    });
  }).finally(() => consumer.close());
  return events.slice(0, count);
}

const properties = { Zone: "north", axles: 3, full: true };
await produce(connections.app, async (producer) => {
  assert.deepEqual(await producer.getPartitionIds(), ["0", "1", "2", "3"]);
  await producer.sendBatch([{ body: { n: -1 }, properties, messageId: "m1" }], {
    partitionId: "3",
  });
  const batch = await producer.createBatch({ partitionKey: "truck-1" });
  for (let n = 0; n < BATCHED; n++) assert(batch.tryAdd({ body: { n } }));
  await producer.sendBatch(batch);
  assert.equal((await producer.getPartitionProperties("3")).lastEnqueuedSequenceNumber, BATCHED);
});

const [first, ...batched] = await receive(BATCHED + 1, earliestEventPosition);
assert(first);
assert.deepEqual([first.body, first.properties, first.messageId], [{ n: -1 }, properties, "m1"]);
assert.deepEqual(
  batched.map((event) => [event.sequenceNumber, event.partitionKey, event.body]),
  batched.map((_, n) => [n + 1, "truck-1", { n }]),
);
for (const [position, sequenceNumber] of [
  [{ offset: first.offset }, 1],
  [{ sequenceNumber: 20, isInclusive: true }, 20],
  [{ enqueuedOn: first.enqueuedTimeUtc }, 1],
] as const) {
  assert.equal((await receive(1, position))[0]?.sequenceNumber, sequenceNumber);
}

await produce(connections.publisher, (producer) => producer.sendBatch([{ body: {} }]));
for (const [fault, connection] of Object.entries(connections.refused)) {
  const code = fault === "revoked" ? "PublisherRevokedError" : "UnauthorizedError";
  const send = produce(connection, (producer) => producer.sendBatch([{ body: { fault } }]));
  await assert.rejects(send, { code }, fault);
}
