import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, type Locator, type Page } from "@playwright/test";
import { at, button, expectRows, HOURLY, test } from "./server";

function editor(page: Page): Locator {
  return page.getByRole("textbox", { name: "Query" });
}

async function upload(page: Page, name: string, content: string | Buffer): Promise<void> {
  const file = { name, mimeType: "application/octet-stream", buffer: Buffer.from(content) };
  await page.getByLabel("Sample file", { exact: true }).setInputFiles(file);
  await expect(page.getByRole("button", { name: `of ${name}` })).toBeVisible();
}

test("a file is tested, started as a job, and corrected by a late event", async ({
  page,
  visit,
}) => {
  await visit("query");
  const events = [at("01:10", 1), at("01:20", 2), at("02:10", 4), at("03:10", 8)];
  await upload(page, "s.jsonl", events.map((event) => JSON.stringify(event)).join("\n"));
  await expectRows(
    page,
    events.map(({ t, n }) => `${t} ${String(n)}`),
  );

  await editor(page).fill(HOURLY);
  await button(page, "Test").click();
  await expectRows(page, ["3", "4", "8"]);

  await button(page, "Start as a job").click();
  await page.getByLabel("Job name").fill("hourly");
  await button(page, "Start job").click();
  await expect(page.getByRole("heading", { name: "hourly" })).toBeVisible();
  await expectRows(page, ["4", "3"]);

  await button(page, "Send an event").click();
  await page.getByLabel("Event", { exact: true }).fill(JSON.stringify(at("02:50", 10)));
  await button(page, "Send").click();
  await expectRows(page, ["corrected 14", "withdrawn 4", "3"]);
  await expect(page.getByText("2 rows, 1 withdrawn")).toBeVisible();
});

test("an error is underlined in place, until it is put right", async ({ page, visit }) => {
  await visit("query");
  await editor(page).fill("-- Größe 🌡\nSELECT SQRTT(n) FROM s");
  await expect(page.locator(".cm-lintRange-error")).toHaveText("SQRTT(n)");
  await expect(page.getByRole("alert")).toContainText(/Line 2, column 8: .*Did you mean SQRT/);
  await editor(page).fill("SELECT SQRT(n) FROM s");
  await expect(page.getByText("Compiles: 1 input, 1 output")).toBeVisible();
  await expect(page.locator(".cm-lintRange-error")).toHaveCount(0);
  await page.keyboard.press("Control+Enter");
  await expect(page.getByRole("alert")).toContainText("The input s has no sample");
});

test("functions and the fields of a hub are completed", async ({ page, server, visit }) => {
  await server.call("PUT /v1/hubs/s");
  await server.send({ body: { "air temp": 21.5 } });
  await visit("query");
  await page.getByLabel("Sample a hub").selectOption("s");
  await expect(editor(page)).toHaveText("SELECT *FROM s");
  await editor(page).fill("SELECT ");
  for (const [typed, offered] of [
    ["ceil", "CEILING"],
    ["(bo", "body"],
    [".a", "air temp"],
  ] as const) {
    await page.keyboard.type(typed);
    await page.getByRole("listbox").getByRole("option", { name: offered }).click();
  }
  await page.keyboard.press("End");
  await page.keyboard.insertText(" FROM s");
  await expect(editor(page)).toHaveText("SELECT CEILING(body.[air temp]) FROM s");
  await page.keyboard.press("Control+Enter");
  await expectRows(page, ["22.0"]);
});

test("an example comes with its samples, and gives a chart and a plan", async ({ page, visit }) => {
  await visit("query");
  await page.getByLabel("Examples").selectOption("over-limit");
  await page.getByRole("tab", { name: "Chart" }).click();
  await expect(page.getByRole("img", { name: "Chart of temp" })).toBeVisible();
  await page.getByRole("tab", { name: "Sample of devices" }).click();
  await expect(page.getByRole("gridcell", { name: "Boiler room" })).toBeVisible();
  await page.getByRole("tab", { name: "Plan" }).click();
  await expect(page.getByRole("button", { name: "Write over_limit" })).toBeVisible();
});

test("a test keeps numbers exact, and shows what it set aside", async ({ page, visit }) => {
  await visit("query");
  const text = '{"id":9007199254740993,"x":1.0}\n{oops\n{"id":2,"x":"many"}\n';
  await upload(page, "s.jsonl.gz", gzipSync(text));
  await expect(page.getByText("1 event could not be read. Line 2")).toBeVisible();
  await editor(page).fill("SELECT id, x / 2 AS half, udf.loud('a') AS word, missing FROM s");
  await button(page, "Functions").click();
  await page.getByLabel("Name", { exact: true }).fill("loud");
  await page.getByLabel("Source").fill("function main(x) { return x.toUpperCase() }");
  await button(page, "Save").click();
  await button(page, "Test").click();
  await expectRows(page, ["9007199254740993 0.5 A null"]);
  await expect(page.getByText("No event of s had the field missing")).toBeVisible();
  await page.getByRole("tab", { name: "Rejects" }).click();
  await expect(page.getByRole("list", { name: "Rejects" })).toContainText('"x":"many"');
});

test("dropped files become the query, a stream and reference data", async ({ page, visit }) => {
  await visit("query");
  const files = {
    "q.sql": "SELECT s.n, r.name FROM s JOIN r ON r.id = s.id",
    "s.json": '[{"id": 1, "n": 9}, {"id": 2, "n": 100}, {"id": 1, "n": 20}]',
    "names.csv": "id;name\r\n1;pump\r\n2;fan\r\n",
  };
  const dataTransfer = await page.evaluateHandle((files) => {
    const dragged = new DataTransfer();
    Object.entries(files).forEach(([name, text]) => dragged.items.add(new File([text], name)));
    return dragged;
  }, files);
  await page.getByText("Drop a JSON or CSV file").dispatchEvent("drop", { dataTransfer });
  await page.getByLabel("Name of the input names").fill("r");
  await page.keyboard.press("Enter");
  await page.getByRole("listitem", { name: "Input r" }).getByLabel("Reference data").check();
  await button(page, "Test").click();
  await expectRows(page, ["9 pump", "100 fan", "20 pump"]);
  await button(page, "n").click();
  await expectRows(page, ["9 pump", "20 pump", "100 fan"]);
  await button(page, "n").click();
  await expectRows(page, ["100 fan", "20 pump", "9 pump"]);
  const saved = page.waitForEvent("download");
  await button(page, "Download as JSON Lines").click();
  expect(readFileSync(await (await saved).path(), "utf8")).toMatch(/^{"n":9,"name":"pump"}\n/);
});
