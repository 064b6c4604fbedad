import { call, path } from "./client";
import type { Hub, HubEvent } from "./types";

/** About `count` events from the ends of a hub's partitions, oldest first. */
export async function recentEvents(name: string, count: number): Promise<HubEvent[]> {
  const { offsets } = await call<Hub>(path`GET v1/hubs/${name}`);
  const share = Math.ceil(count / Math.max(1, offsets.filter((it) => it.end > it.start).length));
  const starts = offsets.map(({ end }, partition) => `${partition}:${Math.max(0, end - share)}`);
  const route = path`GET v1/hubs/${name}/events?offset=${starts.join()}&limit=${2 * count}`;
  return (await call<{ events: HubEvent[] }>(route, { exact: true })).events;
}
