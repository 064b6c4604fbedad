import { expect } from "@playwright/test";
import { button, test } from "./server";

const MARKUP = "<img src=x onerror=alert(1)><b>bold</b>";

test("a hub is made, sent an event, and shows who has yet to read it", async ({
  page,
  server,
  visit,
}) => {
  await visit("hubs");
  await button(page, "New hub").click();
  await page.getByLabel("Name").fill("no/good");
  await page.getByLabel("Partitions").fill("1");
  await button(page, "Create").click();
  await expect(page.getByRole("alert")).toContainText("no/good");
  await page.getByLabel("Name").fill("s");
  await button(page, "Create").click();
  await page.getByLabel("Event", { exact: true }).fill("room,temp\nhall,20\nloft,25");
  await button(page, "Send").click();
  await expect(page.getByText("Stored 2 events in partition 0 at offset 0.")).toBeVisible();
  await expect(page.getByRole("row", { name: "loft 25 0 1" })).toBeVisible();
  await server.call("PUT /v1/hubs/s/groups/billing", { offsets: { 0: 1 } });
  await expect(page.getByRole("row", { name: "billing Consumer group 1" })).toBeVisible();
});

test("HTML in an event, a name or an error stays text", async ({ page, server, visit }) => {
  await server.createJob(`SELECT * INTO [${MARKUP}] FROM s WHERE CAST(n AS bigint) > 0`);
  await server.send([{ n: 1, [MARKUP]: MARKUP }, { n: MARKUP }]);
  const expectOnlyText = async (): Promise<void> => {
    await expect(page.getByText(MARKUP).filter({ visible: true }).first()).toBeVisible();
    await expect(page.locator("main img, main b:text('bold')")).toHaveCount(0);
  };
  await visit("jobs/j");
  await expect(page.getByRole("columnheader", { name: MARKUP })).toBeVisible();
  await expect(page.getByRole("gridcell", { name: MARKUP })).toBeVisible();
  for (const tab of ["Chart", "Dataflow", "Rejects", "Definition"]) {
    await page.getByRole("tab", { name: tab }).click();
    await expectOnlyText();
  }
  for (const route of ["hubs/s", "overview", "query/j", `jobs/${encodeURIComponent(MARKUP)}`]) {
    await page.goto(`${server.url}/#/${route}`);
    await expectOnlyText();
  }
});
