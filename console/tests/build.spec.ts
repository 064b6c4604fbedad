/** `build.rs`, run as cargo runs it, where npm cannot help. */

import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@playwright/test";

const cwd = join(import.meta.dirname, "../..");

test("the build succeeds with a warning when npm is missing or offline", () => {
  const scratch = test.info().outputPath();
  const script = join(scratch, "build");
  execFileSync("rustc", ["--edition=2024", "build.rs", "-o", script], { cwd });
  const offline = { PATH: process.env.PATH, npm_config_offline: "true", npm_config_cache: scratch };
  for (const [cause, env] of [
    ["cannot run npm", { PATH: scratch }],
    ["npm failed", offline],
  ] as const) {
    const OUT_DIR = join(scratch, cause);
    mkdirSync(OUT_DIR);
    const printed = execFileSync(script, { cwd, env: { ...env, OUT_DIR } }).toString();
    expect(printed).toContain(`cargo::warning=building without the web console: ${cause}`);
    expect(readFileSync(join(OUT_DIR, "dist/index.html"), "utf8")).toContain("install Node.js");
  }
});
