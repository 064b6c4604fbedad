/** Events to try a query on. The server reads the files, so they mean what they would to a job. */

import { call, path } from "../../api/client";
import { recentEvents } from "../../api/hubs";
import type { Fields } from "../../api/json";
import type { Decoded, HubEvent } from "../../api/types";

const MOST_EVENTS = 100_000;
const HUB_EVENTS = 1000;
/** A request may have 16 MiB, and a test sends the samples of all inputs in one. */
const MOST_BYTES = 8 << 20;

export interface Sample extends Decoded {
  /** The input that it stands for. */
  name: string;
  isReference: boolean;
  /** A file's name, or a hub's URL. */
  origin: string;
}

/** The start of a file, up to the end of a line if it has any. */
async function startOf(file: File): Promise<{ body: Blob; isCut: boolean }> {
  const isPacked = file.name.endsWith(".gz");
  const stream = isPacked
    ? file.stream().pipeThrough(new DecompressionStream("gzip"))
    : file.stream();
  const [reader, chunks] = [stream.getReader(), [] as Uint8Array<ArrayBuffer>[]];
  for (let size = 0; size <= MOST_BYTES;) {
    const { value } = await reader.read();
    if (!value) return { body: new Blob(chunks), isCut: false };
    chunks.push(value);
    size += value.length;
  }
  await reader.cancel();
  const bytes = new Uint8Array(await new Blob(chunks).slice(0, MOST_BYTES).arrayBuffer());
  const end = bytes.lastIndexOf("\n".charCodeAt(0)) + 1 || MOST_BYTES;
  return { body: new Blob([bytes.subarray(0, end)]), isCut: true };
}

function withinSize(events: Fields[]): Fields[] {
  let size = 0;
  const excess = events.findIndex((event) => (size += JSON.stringify(event).length) > MOST_BYTES);
  return excess < 0 ? events : events.slice(0, excess);
}

export async function sampleFile(file: File, name: string, isReference: boolean): Promise<Sample> {
  const { body, isCut } = await startOf(file);
  const headers = { "content-type": "application/octet-stream" };
  const route = path`POST v1/decode?limit=${MOST_EVENTS}`;
  const decoded = await call<Decoded>(route, { body, headers, exact: true });
  const events = withinSize(decoded.events);
  const more = isCut || decoded.more || events.length < decoded.events.length;
  return { ...decoded, events, more, name, isReference, origin: file.name };
}

function asJobsSeeIt({ event, partition, arrival }: HubEvent): Fields {
  return {
    ...event,
    EventProcessedUtcTime: arrival,
    PartitionId: partition,
    EventEnqueuedUtcTime: arrival,
  };
}

export async function sampleHub(hub: string, name: string): Promise<Sample> {
  const recent = await recentEvents(hub, HUB_EVENTS);
  const events = withinSize(recent.filter(({ event }) => event).map(asJobsSeeIt));
  return { events, malformed: [], more: false, name, isReference: false, origin: `hub://${hub}` };
}

export function isOfHub(sample: Sample): boolean {
  return sample.origin.startsWith("hub://");
}
