import { expect } from "@playwright/test";
import { button, HOURLY, test } from "./server";

test.describe("the demo", () => {
  test.use({ options: ["--demo"] });

  test("its link shows a live chart and silent sensors, and signs in once", async ({
    page,
    server,
  }) => {
    await expect.poll(() => server.printed).toContain("Or in another terminal");
    const link = /\S+ticket=\S+/.exec(server.printed)?.[0] ?? "";
    await page.goto(link);
    const temperatures = page.getByRole("region", { name: "average-temperature" });
    await expect(temperatures.getByRole("img")).toHaveAccessibleName(/10 lines/);
    const readings = await temperatures.locator("figcaption").textContent();
    await expect(temperatures.locator("figcaption")).not.toHaveText(readings ?? "");
    const silent = page.getByRole("region", { name: "absence" }).getByRole("gridcell");
    await expect(silent.first()).toHaveText(/sensor\d/);
    expect(page.url()).toBe(`${server.url}/#/`);

    await button(page, "Sign out").click();
    await page.goto(link);
    await expect(page.getByRole("alert")).toContainText("This link has been used");
  });
});

test("a token is checked, limits what is offered, and ends when revoked", async ({
  page,
  server,
  visit,
}) => {
  await server.createJob(HOURLY);
  await page.goto(server.url);
  await page.getByLabel("Token").fill("a guess");
  await button(page, "Sign in").click();
  await expect(page.getByRole("alert")).toContainText("not one of this server's");

  const wanted = { name: "board", right: "read" };
  const { token } = await server.call<{ token: string }>("POST /v1/tokens", wanted);
  await visit("jobs/j", token);
  await page.reload();
  await expect(page.getByText("No rows yet")).toBeVisible();
  await expect(button(page, "Stop")).toHaveCount(0);

  await server.call("DELETE /v1/tokens/board");
  await expect(page.getByRole("alert")).toContainText("no longer accepts your token");
  expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain(
    token,
  );
});
