/** The real `freshet serve`, in a scratch folder, and a page that is watched for misbehaviour. */

import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as base, expect, type Locator, type Page } from "@playwright/test";

const FRESHET = process.env.FRESHET ?? join(import.meta.dirname, "../../target/debug/freshet");
export const TOKEN = "a-token-made-up-for-tests";

/** Adds up `n` by the hour. Silence closes no window of this while a test lasts. */
export const HOURLY =
  "SELECT SUM(n) AS total INTO out FROM s TIMESTAMP BY t GROUP BY TumblingWindow(hour, 1)";

/** An event on one day in the past, at a time such as `12:30`. */
export function at(time: string, n: unknown): { t: string; n: unknown } {
  return { t: `2024-05-01T${time}:00Z`, n };
}

export class Server {
  url = "http://127.0.0.1:0";
  /** All that it has printed, and all that it has logged. */
  printed = "";
  log = "";
  readonly home = mkdtempSync(join(tmpdir(), "freshet-console-"));
  private readonly surroundings = {
    cwd: this.home,
    env: {
      HOME: this.home,
      TMPDIR: this.home,
      FRESHET_TOKEN: TOKEN,
      FRESHET_CLUSTER_SECRET: TOKEN,
    },
  };
  private process: ChildProcess | undefined;

  /** Started again, it has the same port and data. */
  async start(...options: string[]): Promise<void> {
    const words = ["serve", "--data=data", `--listen=${new URL(this.url).host}`, ...options];

    this.printed = "";
    this.process = spawn(FRESHET, words, this.surroundings);
    this.process.stdout?.on("data", (text: Buffer) => (this.printed += text.toString()));
    this.process.stderr?.on("data", (text: Buffer) => (this.log += text.toString()));
    await expect.poll(() => this.printed || this.log).toMatch(/listening on \S+\n/);
    this.url = /listening on (\S+)/.exec(this.printed)?.[1] ?? "";
  }

  /** Starts a worker, which the caller must end. */
  async addWorker(name: string): Promise<ChildProcess> {
    const { listen } = await this.call<{ listen: string }>("GET /v1/cluster");
    const words = ["worker", `--join=${listen}`, `--name=${name}`];
    return spawn(FRESHET, words, { ...this.surroundings, stdio: "ignore" });
  }

  async kill(): Promise<void> {
    if (this.process?.kill("SIGKILL")) await once(this.process, "exit");
  }

  /** Makes a request such as `GET /v1/hubs`, which must succeed. Text is sent as it is. */
  async call<T>(request: string, body?: unknown): Promise<T> {
    const [method, path = ""] = request.split(" ");
    const headers = { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" };
    const text = typeof body === "string" ? body : JSON.stringify(body);
    const response = await fetch(this.url + path, { method, headers, body: text });
    const answer = await response.text();
    expect(response.ok, `${request}: ${answer}`).toBe(true);
    return JSON.parse(answer || "null") as T;
  }

  /** Makes the hub `s`, and the job `j`. */
  async createJob(query: string): Promise<void> {
    await this.call("PUT /v1/hubs/s");
    await this.call("PUT /v1/jobs/j", { query, workers: 1 });
  }

  async send(events: unknown): Promise<void> {
    await this.call("POST /v1/hubs/s/events?partition=0", events);
  }
}

export const test = base.extend<{
  options: string[];
  server: Server;
  /** Signs in at a page, such as `jobs/j`. */
  visit: (route: string, token?: string) => Promise<void>;
}>({
  options: [[], { option: true }],

  server: async ({ options }, use) => {
    const server = new Server();
    await server.start(...options);
    await use(server);
    await server.kill();
    rmSync(server.home, { recursive: true });
    expect(server.log).not.toContain(TOKEN);
  },

  // Every test also shows that no script fails, no policy is broken and no other host is called.
  page: async ({ page, server }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    await page.exposeFunction("reportViolation", (directive: string, source: string) => {
      // Chromium itself tries to add a style to text that is typed over a selection, and is refused.
      if (source || directive !== "style-src-attr") faults.push(`${directive} in ${source}`);
    });
    await page.addInitScript(`addEventListener("securitypolicyviolation",
      (event) => reportViolation(event.effectiveDirective, event.sourceFile))`);
    page.on("request", (request) => {
      const url = request.url();
      if (new URL(url).origin !== server.url || url.includes(TOKEN)) faults.push(url);
    });
    await use(page);
    expect(faults).toEqual([]);
  },

  visit: async ({ page, server }, use) => {
    await use(async (route, token = TOKEN) => {
      await page.goto(`${server.url}/#/${route}`);
      await page.getByLabel("Token").fill(token);
      await page.keyboard.press("Enter");
      await expect(page.getByRole("navigation")).toBeVisible();
    });
  },
});

export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole("button", { name, exact: true });
}

/** Waits until the rows in sight have these cells, with spaces between them. */
export async function expectRows(within: Page | Locator, rows: string[]): Promise<void> {
  const texts = (all: Element[]): string[] =>
    all.map((row) =>
      [...row.children]
        .map((cell) => cell.textContent)
        .join(" ")
        .trim(),
    );
  const shown = within.getByRole("grid").getByRole("rowgroup").getByRole("row");
  await expect.poll(() => shown.evaluateAll(texts)).toEqual(rows);
}
