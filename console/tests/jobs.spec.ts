import { expect } from "@playwright/test";
import { at, button, expectRows, HOURLY, test } from "./server";

test("a chart follows the results", async ({ page, server, visit }) => {
  await server.createJob(HOURLY);
  await server.send([at("01:10", 1), at("02:10", 5), at("03:10", 2)]);
  await visit("jobs/j");
  await page.getByRole("tab", { name: "Chart" }).click();
  const chart = page.getByRole("img", { name: "Chart of total" });
  await expect(chart).toHaveAccessibleName(/1 line, 2 points/);
  const picture = (): Promise<string> =>
    chart.locator("canvas").evaluate((canvas: HTMLCanvasElement) => canvas.toDataURL());
  const before = await picture();
  await server.send([at("04:10", 7), at("05:10", 0)]);
  await expect(chart).toHaveAccessibleName(/1 line, 4 points/);
  await expect(button(page, "total 7")).toBeVisible();
  await expect.poll(picture).not.toBe(before);
});

test("the page says when the server is gone, and carries on after it", async ({
  page,
  server,
  visit,
}) => {
  await server.createJob(HOURLY);
  await server.send([at("01:10", 1), at("02:10", 2), at("03:10", 4)]);
  await visit("jobs/j");
  await expectRows(page, ["2", "1"]);
  await server.kill();
  await expect(page.getByRole("alert")).toContainText("Disconnected");
  await expectRows(page, ["2", "1"]);
  await server.start();
  await server.send([at("02:50", 10), at("04:10", 8)]);
  await expectRows(page, ["4", "corrected 12", "withdrawn 2", "1"]);
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("the rows of a job go when another takes its name", async ({ page, server, visit }) => {
  await server.createJob("SELECT n INTO out FROM s");
  await server.send({ n: 1 });
  await visit("jobs/j");
  await expectRows(page, ["1"]);
  await server.call("DELETE /v1/jobs/j");
  await server.createJob("SELECT n + 1 AS n INTO out FROM s");
  await expectRows(page, ["2"]);
});

test("a job explains a missing event, and repairs its results", async ({ page, server, visit }) => {
  await server.createJob(HOURLY);
  await server.send([at("01:10", 1), at("09:10", 2)]);
  await visit("jobs/j");
  await expectRows(page, ["1"]);
  await expect(page.getByRole("region", { name: "Time" })).toContainText("later events of hub://s");
  await page.getByLabel("Open windows").check();
  await expectRows(page, ["2"]);
  await page.getByLabel("Open windows").uncheck();

  await server.send([at("01:20", 10), { t: "noon" }]);
  await page.getByRole("tab", { name: "Rejects 2" }).click();
  const rejects = page.getByRole("list", { name: "Rejects" }).getByRole("listitem");
  await expect(rejects.filter({ hasText: "Out of order" })).toContainText('"n":10');
  await expect(rejects.filter({ hasText: "noon" })).toContainText("partition 0 · offset 3");
  await button(page, "Compute them again").click();
  await page.getByRole("tab", { name: "Results" }).click();
  await expectRows(page, ["corrected 11", "withdrawn 1"]);
});

test("a job shows its counts, and is stopped, started, edited and deleted", async ({
  page,
  server,
  visit,
}) => {
  await server.createJob("SELECT n INTO out FROM s WHERE n > 1");
  await server.send([{ n: 1 }, { n: 2 }]);
  await visit("jobs");
  await page.getByRole("link", { name: "j", exact: true }).click();
  await page.getByRole("tab", { name: "Dataflow" }).click();
  await expect(page.getByRole("button", { name: "Select" })).toContainText("2 in → 1 out");
  await page.keyboard.press("ArrowRight");
  await expect(page.getByRole("img", { name: "Watermark delay" })).toBeVisible();

  await button(page, "Stop").click();
  await expect(page.getByText("stopped", { exact: true })).toBeVisible();
  await server.send({ n: 3 });
  await expect(page.getByRole("group", { name: "Lag" })).toContainText("1unread for");
  await button(page, "Start").click();
  await page.getByRole("tab", { name: "Results" }).click();
  await expectRows(page, ["3", "2"]);

  await page.getByRole("link", { name: "Edit" }).click();
  await page.getByRole("textbox", { name: "Query" }).fill("SELECT -n AS n INTO out FROM s");
  await button(page, "Save changes").click();
  await button(page, "Save").click();
  await expect(page.getByRole("heading", { name: "j", exact: true })).toBeVisible();
  expect(await server.call("GET /v1/jobs/j/definition")).toMatchObject({ workers: 1 });
  await server.send({ n: 4 });
  await expectRows(page, ["-4", "3", "2"]);

  await button(page, "Delete").click();
  await button(page, "Delete job").click();
  await expect(page.getByText("No jobs yet")).toBeVisible();
});

test("a flood leaves the latest 100,000 rows, of which few are in the page", async ({
  page,
  server,
  visit,
}) => {
  await server.createJob("SELECT n INTO out FROM s");
  await visit("jobs/j");
  await expect(page.getByText("No rows yet")).toBeVisible();
  for (let first = 0; first < 400_000; first += 50_000) {
    await server.send(Array.from({ length: 50_000 }, (_, index) => ({ n: first + index })));
  }
  const grid = page.getByRole("grid");
  await expect(grid.getByRole("gridcell").first()).toHaveText("399999");
  await expect(page.getByText("100,000 rows", { exact: true })).toBeVisible();
  await grid.press("End");
  await expect(grid.getByRole("gridcell").last()).toHaveText("300000");
  expect(await grid.getByRole("row").count()).toBeLessThan(60);
  await grid.press("Enter");
  await expect(page.getByRole("dialog")).toContainText('"n": 300000');
  await page.keyboard.press("Escape");
  await page.getByRole("tab", { name: "Chart" }).click();
  await expect(page.getByRole("img", { name: "Chart of n" })).toHaveAccessibleName(
    /1 line, \d{1,3} points/,
  );
  await page.getByRole("tab", { name: "Table" }).click();
  await page.getByLabel("Filter rows").fill("345678");
  await expectRows(page, ["345678"]);
});
