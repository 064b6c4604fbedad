/** The server's jobs and hubs, asked for every second, and how their figures have moved. */

import { batch, effect, signal } from "@preact/signals";
import { call, pause, token } from "../api/client";
import type { Hub, Job } from "../api/types";

const POLL_MS = 1000;
const PATIENCE_MS = 10_000;
const KEPT_READINGS = 900;

export const jobs = signal<Job[] | undefined>(undefined);
export const hubs = signal<Hub[] | undefined>(undefined);
export const isConnected = signal(true);

/** The figures of a job or hub at one moment, which is in seconds. */
export type Reading<Figure extends string> = Record<Figure | "at", number>;
export type JobFigure = "read" | "written" | "rejected" | "delay" | "lag" | "memory";

export const jobHistory = signal(new Map<string, Reading<JobFigure>[]>());
export const hubHistory = signal(new Map<string, Reading<"received" | `${number}`>[]>());

export function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

function readJob(job: Job): Record<JobFigure, number> {
  return {
    read: job.events_in,
    written: sum(job.outputs.map((output) => output.added)),
    rejected: sum(Object.values(job.rejected)),
    delay: job.watermark_delay ?? NaN,
    lag: job.lag.events,
    memory: job.memory_bytes,
  };
}

/** The events that each partition has received, under its number, and their sum. */
function readHub(hub: Hub): Record<"received" | `${number}`, number> {
  const ends = hub.offsets.map((kept) => kept.end);
  return { ...Object.fromEntries(ends.entries()), received: sum(ends) };
}

function extended<Thing extends { name: string }, Figures>(
  history: Map<string, (Figures & { at: number })[]>,
  things: Thing[],
  read: (thing: Thing) => Figures,
): typeof history {
  const readings = (thing: Thing): (Figures & { at: number })[] => [
    ...(history.get(thing.name) ?? []).slice(1 - KEPT_READINGS),
    { ...read(thing), at: Date.now() / 1000 },
  ];
  return new Map(things.map((thing) => [thing.name, readings(thing)]));
}

/** How fast a count grew up to each reading, in a second, over the few readings before it. */
export function rates<Figure extends string>(readings: Reading<Figure>[], of: Figure): number[] {
  return readings.map((reading, index) => {
    const before = readings[Math.max(0, index - 3)] ?? reading;
    return Math.max(0, reading[of] - before[of]) / (reading.at - before.at);
  });
}

export function latestRate<Figure extends string>(
  readings: Reading<Figure>[] | undefined,
  of: Figure,
): number {
  return rates(readings?.slice(-4) ?? [], of).at(-1) ?? NaN;
}

let [asked, shown] = [0, 0];

/** Asks at once. An answer that a later one has overtaken is dropped. */
export async function refresh(): Promise<void> {
  const [turn, signal] = [++asked, AbortSignal.timeout(PATIENCE_MS)];
  const answers = await Promise.all([
    call<{ jobs: Job[] }>("GET v1/jobs", { signal }),
    call<{ hubs: Hub[] }>("GET v1/hubs", { signal }),
  ]).catch(() => undefined);
  if (turn < shown || token.peek() === null) return;
  shown = turn;
  batch(() => {
    isConnected.value = answers !== undefined;
    if (!answers) return;
    [jobs.value, hubs.value] = [answers[0].jobs, answers[1].hubs];
    jobHistory.value = extended(jobHistory.value, answers[0].jobs, readJob);
    hubHistory.value = extended(hubHistory.value, answers[1].hubs, readHub);
  });
}

async function poll(signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    await refresh();
    await pause(POLL_MS);
  }
}

export function watchServer(): void {
  effect(() => {
    const stop = new AbortController();
    if (token.value === null) [jobs.value, hubs.value] = [undefined, undefined];
    else void poll(stop.signal);
    return () => stop.abort();
  });
}

/** Names ignore letter case, as they do on the server. */
export function named<T extends { name: string }>(
  things: T[] | undefined,
  name: string,
): T | undefined {
  return things?.find((thing) => thing.name.toLowerCase() === name.toLowerCase());
}
