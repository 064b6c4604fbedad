/** Not a test: `npm run speed` prints how long the page is kept from answering, under load. */

import { setTimeout } from "node:timers/promises";
import { expect, type Page } from "@playwright/test";
import { test } from "./server";

const [ROWS, SECONDS, ROWS_A_SECOND] = [100_000, 5, 20_000];

function events(first: number, length: number): unknown[] {
  return Array.from({ length }, (_, index) => {
    const n = first + index;
    return { time: new Date(n * 10), sensor: `sensor${n % 10}`, temp: 70 + (n % 300) / 10, n };
  });
}

/** The waits between frames while `work` is done. An idle page has 17 ms. */
async function report(page: Page, name: string, work: () => Promise<unknown>): Promise<void> {
  const frames = await page.evaluateHandle(() => {
    const times: number[] = [];
    const note = (): void => void (times.push(performance.now()) && requestAnimationFrame(note));
    note();
    return times;
  });
  await work();
  const times = await frames.jsonValue();
  const waits = times.slice(1).map((time, at) => time - (times[at] ?? time));
  waits.sort((a, b) => a - b);
  const [median, longest] = [waits[waits.length >> 1], waits.at(-1)].map((it) => it?.toFixed());
  console.log(`${name}: median ${median} ms, longest ${longest} ms`);
}

test("frames at 100,000 rows", async ({ page, server, visit }) => {
  await server.createJob("SELECT time, sensor, temp, n INTO out FROM s");
  let sent = ROWS;
  await server.send(events(0, ROWS));
  await visit("jobs");
  const grid = page.getByRole("grid");
  const caughtUp = (): Promise<void> => expect(grid).toContainText(String(sent - 1));
  const stream = async (): Promise<void> => {
    for (let tenth = 0; tenth < 10 * SECONDS; tenth++, sent += ROWS_A_SECOND / 10) {
      await Promise.all([server.send(events(sent, ROWS_A_SECOND / 10)), setTimeout(100)]);
    }
  };
  await report(page, "loading", () =>
    page.getByRole("link", { name: "j", exact: true }).click().then(caughtUp),
  );
  await report(page, "scrolling", async () => {
    for (let step = 0; step < 30; step++) await grid.press("PageDown");
    await grid.press("Home");
  });
  await report(page, "table under a stream", () => stream().then(caughtUp));
  await page.getByRole("tab", { name: "Chart" }).click();
  await report(page, "chart under a stream", stream);
});
