import { execFileSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

const chromium = process.env.CHROMIUM ?? execFileSync("which", ["chromium"]).toString().trim();

export default defineConfig({
  testDir: "tests",
  projects: [{ name: "tests" }, { name: "speed", testMatch: "speed.ts" }],
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  // Far longer than anything takes, even on a busy machine.
  timeout: 240_000,
  expect: { timeout: 60_000 },
  use: {
    viewport: { width: 1360, height: 860 },
    actionTimeout: 60_000,
    launchOptions: { executablePath: chromium },
  },
});
