/** An output's stream of changes. `EventSource` cannot send a token, so it is read with `fetch`. */

import { ApiError, open, pause } from "./client";
import { parseExactly, type Fields } from "./json";
import type { Problem } from "./types";

export interface Change {
  row: Fields;
  time: string;
  diff: number;
}

export interface Listener {
  /** `identity` is the same for a row's addition and its retraction. */
  onChange(change: Change, identity: string): void;
  /** The stream can be resumed from `id`. */
  onPlace(id: string): void;
}

/** After this much work the page gets its turn, however much is waiting. */
const SLICE_MS = 12;
const GONE = 410;

/** Reads until the connection ends. It fails if the stream cannot be resumed where it was. */
export async function readChanges(
  route: string,
  after: string | undefined,
  listener: Listener,
  signal: AbortSignal,
): Promise<void> {
  const headers: Record<string, string> = after ? { "last-event-id": after } : {};
  const { body } = await open(route, { headers, signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let [rest, sliceEnd] = ["", 0];
  let event: { id?: string; data?: string; isError?: boolean } = {};
  for (;;) {
    const text = (await reader?.read().catch(() => undefined))?.value;
    if (text === undefined) return;
    const lines = (rest + text).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      if (signal.aborted) return;
      if (line.startsWith("id: ")) event.id = line.slice(4);
      else if (line.startsWith("data: ")) event.data = line.slice(6);
      else if (line === "event: error") event.isError = true;
      else if (line === "") {
        const { id, data, isError } = event;
        if (isError) throw new ApiError(GONE, (JSON.parse(data ?? "") as { error: Problem }).error);
        if (data) listener.onChange(parseExactly(data) as Change, withoutDiff(data));
        if (id) listener.onPlace(id);
        event = {};
        if (performance.now() > sliceEnd) {
          await pause(0);
          sliceEnd = performance.now() + SLICE_MS;
        }
      }
    }
  }
}

function withoutDiff(data: string): string {
  return data.slice(0, data.lastIndexOf(',"diff":'));
}
