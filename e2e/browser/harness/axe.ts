// Accessibility checks of the current screen. With SCREENSHOTS=DIR, each screen is also saved.

import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import axe from "axe-core";
import type { PageDriver } from "./driver.ts";

const RULE_TAGS = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"];

export async function saveScreenshot({ page }: PageDriver, name: string): Promise<void> {
  const directory = process.env.SCREENSHOTS;
  if (!directory) return;
  mkdirSync(directory, { recursive: true });
  await page.screenshot({ path: `${directory}/${name}.png`, fullPage: name.includes("demo") });
}

/** Asserts that axe-core finds no violation, and that nothing overflows horizontally. */
export async function assertAccessible(driver: PageDriver, name = "page"): Promise<void> {
  const { page } = driver;
  await driver.waitUntil(() =>
    probe.queryAll("dialog,.badge,.mark").every((element) => !element.getAnimations().length),
  );
  await saveScreenshot(driver, name);
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const { violations } = (await page.evaluate(
    `axe.run({ runOnly: ${JSON.stringify(RULE_TAGS)}, preload: false, resultTypes: ["violations"] })`,
  )) as axe.AxeResults;
  assert.deepEqual(
    violations.map(({ id, nodes }) => `${name}: ${id}: ${nodes.map((node) => node.html).join()}`),
    [],
  );
  const overflows = await page.evaluate(() =>
    probe
      .queryAll("html,dialog,.box")
      .some((element) => element.scrollWidth > element.clientWidth + 1),
  );
  assert.ok(!overflows, `${name} overflows horizontally`);
}
