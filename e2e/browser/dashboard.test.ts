// The operator's dashboard: finding the site with a warning, following its advice, and editing.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import type { Page } from "puppeteer-core";
import type { PuzzleResponse } from "../../widget/src/wire.ts";
import { assertAccessible } from "./harness/axe.ts";
import { type PageDriver, createFixtures } from "./harness/driver.ts";
import { launchChromium } from "./harness/launch.ts";
import { BINARY_DIRECTORY, type TestService, startService } from "./harness/service.ts";

const ADMIN_TOKEN = randomUUID();
const ALLOWANCE = 4;
const VIEWPORTS = [
  { width: 1280, height: 800, colorScheme: "light" },
  { width: 360, height: 640, colorScheme: "dark" },
];

const { openTab } = createFixtures(await launchChromium());

function startEditableService(t: TestContext): Promise<TestService> {
  const directory = mkdtempSync(join(tmpdir(), "gaptcha-admin-"));
  t.after(() => rmSync(directory, { recursive: true }));
  writeFileSync(join(directory, "token"), ADMIN_TOKEN);
  return startService(t, {
    difficulty: 1,
    serveFlags: ["--admin-token-file", join(directory, "token")],
    siteFlags: ["--allowance", String(ALLOWANCE)],
  });
}

async function postJson(url: string, headers: object, body: object): Promise<unknown> {
  const options = { method: "POST", body: JSON.stringify(body) };
  const allHeaders = { "Content-Type": "application/json", ...headers };
  return (await fetch(url, { ...options, headers: allHeaders })).json();
}

/** Whether a visitor from the subnet 10.0.`subnetIndex`.0/24 gets a proof-of-work token. */
async function requestToken({ url, sitekey }: TestService, subnetIndex: number): Promise<boolean> {
  const headers = { Origin: "http://localhost", "X-Forwarded-For": `10.0.${subnetIndex}.1` };
  const response = await postJson(`${url}v1/puzzle`, headers, { sitekey, purpose: "token" });
  const { ticket, seed, count, threshold } = response as PuzzleResponse;
  if (!ticket) return false;
  const nonces: number[] = [];
  for (let nonce = 0; nonces.length < count; nonce++) {
    const input = seed + nonce.toString(16).padStart(8, "0");
    if (createHash("sha256").update(input, "hex").digest().readUInt32BE() < threshold)
      nonces.push(nonce);
  }
  return "token" in ((await postJson(`${url}v1/redeem`, headers, { ticket, nonces })) as object);
}

/** Requests tokens from new subnets until one is refused. */
async function exhaustAllowance(service: TestService, firstSubnet: number): Promise<void> {
  let subnetIndex = firstSubnet;
  while (await requestToken(service, subnetIndex)) assert.ok(++subnetIndex < 255);
}

async function navigateBy(page: Page, action: () => Promise<unknown>): Promise<void> {
  await Promise.all([page.waitForNavigation(), action()]);
}

async function submitAdminToken(driver: PageDriver, token: string): Promise<void> {
  await driver.page.locator("#token-dialog[open] input").fill(token);
  await driver.page.keyboard.press("Enter");
}

async function checkEachViewport(
  driver: PageDriver,
  name: string,
  check?: (height: number) => Promise<void>,
): Promise<void> {
  for (const { width, height, colorScheme } of VIEWPORTS) {
    await driver.page.setViewport({ width, height });
    await driver.page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: colorScheme }]);
    await assertAccessible(driver, `dashboard-${name}-${width}`);
    await check?.(height);
  }
}

test("of ten sites the exhausted one is visible at once, and its advice clears the warning", async (t) => {
  const service = await startEditableService(t);
  // With "shop" and the demo there are ten, and "shop" is the last stored one by name.
  for (const name of ["a".repeat(100), "b", "c", "d", "e", "f", "g", "<h1>"]) {
    const headers = { Authorization: `Bearer ${ADMIN_TOKEN}` };
    await postJson(`${service.adminUrl}/api/v1/sites`, headers, { name, hosts: ["a.example"] });
  }
  await exhaustAllowance(service, 0);
  const driver = await openTab(t);
  const { page } = driver;
  await page.goto(service.adminUrl);
  assert.equal((await page.$$(".sites li")).length, 10);
  await checkEachViewport(driver, "overview", async (height) => {
    const [text, bottom] = await page.$eval(
      ".sites li",
      (row) => [row.innerText, row.getBoundingClientRect().bottom] as const,
    );
    assert.match(text, /^shop\s+Allowance exhausted/);
    assert.ok(bottom < height, "the row is below the fold");
  });

  await navigateBy(page, () => driver.click("shop"));
  await checkEachViewport(driver, "site");
  await driver.click("Raise the allowance to 10");
  await submitAdminToken(driver, "wrong");
  await driver.waitForText("not the server's admin token");
  await navigateBy(page, () => submitAdminToken(driver, ADMIN_TOKEN));
  assert.equal(await page.$(".finding"), null);
  assert.ok(await requestToken(service, 50));

  // The printed command does the same, from any directory.
  await exhaustAllowance(service, 51);
  await page.reload();
  const command = await page.$eval(".finding pre", (pre) => pre.textContent);
  execSync(command, { cwd: "/", env: { PATH: BINARY_DIRECTORY } });
  await page.goto(service.adminUrl);
  await driver.waitForText("No site needs attention");
});

test("a site is added, changed, given a pass code and a new secret, and removed", async (t) => {
  const service = await startEditableService(t);
  const driver = await openTab(t);
  const { page } = driver;
  page.on("dialog", (confirmation) => void confirmation.accept());
  const readCredential = async () => {
    const selector = "#credentials-dialog[open] [data-field]:not([hidden]) pre";
    const value = await page
      .locator(selector)
      .map((pre) => pre.textContent)
      .wait();
    await navigateBy(page, () => driver.click("Done"));
    assert.ok(!(await page.content()).includes(value));
    return value;
  };
  const getSecretError = async (secret: string) =>
    (await service.verifyToken("forged", { secret }))["error-codes"][0];

  await page.goto(service.adminUrl);
  await page.type("#add-site [name=name]", "w".repeat(100));
  await page.type("#add-site [name=hosts]", "8080");
  await driver.click("Add site");
  await submitAdminToken(driver, ADMIN_TOKEN);
  await driver.waitUntil(() => document.querySelector("#add-site p")?.textContent.includes("8080"));
  await page.locator("#add-site [name=hosts]").fill("localhost, *.blog.example");
  await driver.click("Add site");
  const firstSecret = await readCredential();
  assert.equal(await getSecretError(firstSecret), "invalid-input-response");
  const sitekey = new URL(page.url()).pathname.slice(1);
  assert.match(await page.$eval("#snippet", (pre) => pre.textContent), new RegExp(sitekey));
  await checkEachViewport(driver, "new-site");

  await driver.click("Issue a pass code");
  const body = { sitekey, code: await readCredential() };
  const response = await postJson(`${service.url}v1/pass`, { Origin: "http://localhost" }, body);
  assert.ok("token" in (response as object));
  await page.locator("[name=overlap_minutes]").fill("0");
  await driver.click("Rotate the secret");
  assert.equal(await getSecretError(await readCredential()), "invalid-input-response");
  assert.equal(await getSecretError(firstSecret), "invalid-input-secret");
  await navigateBy(page, () => driver.click("Remove the site"));
  assert.equal((await page.goto(`${service.adminUrl}/${sitekey}`))?.status(), 404);
  await checkEachViewport(driver, "error");

  // A change that is made while the form is open survives saving it.
  await page.goto(`${service.adminUrl}/${service.sitekey}`);
  service.runSiteCommand("set", "--allowance", "77");
  await page.select("[name=require]", "gesture");
  await page.type("[name=cidr_rules]", "deny 192.0.2.0/24\nlimit 198.51.100.7=900");
  await page.type("[name=gate_rules]", "allow path=/feed.xml\n\nchallenge\n");
  await page.click("[name=extra_poses][value=ok]");
  await navigateBy(page, () => driver.click("Save settings"));
  assert.partialDeepStrictEqual(service.runSiteCommand("set"), {
    allowance: 77,
    require: "gesture",
    extra_poses: ["ok"],
    gate_rules: ["allow path=/feed.xml", "challenge"],
    cidr_rules: [
      { network: "192.0.2.0/24", action: "deny" },
      { network: "198.51.100.7/32", action: { limit: 900 } },
    ],
  });
});
