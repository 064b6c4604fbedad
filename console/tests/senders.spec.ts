import { expect, type Page } from "@playwright/test";
import { button, test, type Server } from "./server";

/** Opens the credentials of the only policy or device, and gives its token. */
async function tokenOf(page: Page, publisher?: string): Promise<string> {
  await button(page, "Connect").click();
  if (publisher) await page.getByRole("dialog").getByLabel("Publisher").fill(publisher);
  await button(page, "Show").click();
  await expect(page.getByLabel("Connection string")).toHaveValue(/SharedAccess/);
  const token = await page.getByLabel("Token, until").inputValue();
  await button(page, "Close").click();
  return token;
}

async function send(server: Server, route: string, authorization: string): Promise<number> {
  const init = { method: "POST", headers: { authorization }, body: "{}" };
  return (await fetch(server.url + route, init)).status;
}

test("a publisher's token works until the publisher is revoked", async ({
  page,
  server,
  visit,
}) => {
  await server.call("PUT /v1/hubs/s");
  await visit("hubs/s");
  await button(page, "New policy").click();
  await page.getByLabel("Name").fill("fleet");
  await page.getByLabel("Listen").check();
  await button(page, "Save").click();
  await expect(page.getByRole("row", { name: "fleet Send, Listen" })).toBeVisible();
  const token = await tokenOf(page, "truck-1");
  expect(await send(server, "/s/publishers/truck-1/messages", token)).toBe(201);
  await button(page, "Revoke one").click();
  await page.getByLabel("Name").fill("truck-1");
  await button(page, "Revoke").click();
  await expect(button(page, "Restore")).toBeVisible();
  expect(await send(server, "/s/publishers/truck-1/messages", token)).toBe(401);
});

test("a device is registered, disabled and deleted", async ({ page, server, visit }) => {
  await server.call("PUT /v1/hubs/s");
  await visit("hubs/s");
  await button(page, "New device").click();
  await page.getByLabel("Name").fill("pump#1");
  await button(page, "Save").click();
  const token = await tokenOf(page);
  expect(await send(server, "/devices/pump%231/messages/events", token)).toBe(204);
  await button(page, "Edit").click();
  await page.getByLabel("Enabled").uncheck();
  await button(page, "Save").click();
  const row = page.getByRole("row", { name: "pump#1 Disabled" });
  await expect(row).toBeVisible();
  expect(await send(server, "/devices/pump%231/messages/events", token)).toBe(401);
  await button(row, "Delete").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await expect(page.getByText("No devices here")).toBeVisible();
});
