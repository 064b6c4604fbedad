import { expect } from "@playwright/test";
import { HOURLY, test } from "./server";

test.use({ options: ["--cluster-listen=127.0.0.1:0"] });

test("a worker is shown with its part of a job, until it leaves", async ({
  page,
  server,
  visit,
}) => {
  await visit("cluster");
  await expect(page.getByText("No workers have joined")).toBeVisible();
  const worker = await server.addWorker("north");
  try {
    const card = page.getByRole("region", { name: "north" });
    await expect(card).toContainText("No job is running here");
    await server.createJob(HOURLY);
    await expect(card.getByRole("row", { name: /^j 1 1 s: \d, \d$/ })).toBeVisible();
  } finally {
    worker.kill("SIGKILL");
  }
  await expect(page.getByText("No workers have joined")).toBeVisible();
  await expect(page.getByRole("row", { name: "j 0 1 s: 0, 1, 2, 3" })).toBeVisible();
});
