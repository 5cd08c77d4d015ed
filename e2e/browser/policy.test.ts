// The widget offers only the methods that can succeed, and reports the real cause of each refusal.

import assert from "node:assert/strict";
import { test } from "node:test";
import { assertAccessible } from "./harness/axe.ts";
import { installFakeCamera } from "./harness/camera.ts";
import { type PageDriver, type PageOptions, createFixtures, messages } from "./harness/driver.ts";
import { launchChromium } from "./harness/launch.ts";

const { openPage } = createFixtures(await launchChromium());

const listButtons = ({ page }: PageDriver) =>
  page.evaluate(() => probe.queryAll("dialog .screen button").map((button) => button.innerText));

/** Waits until the first countdown on the page shows a second value. */
async function waitForCountdownTick(driver: PageDriver, selector: string): Promise<void> {
  const waitForChange = (previous: string) =>
    driver.waitUntil(
      ([selector, previous]) => {
        const text = probe.queryAll(selector)[0]?.textContent;
        return text === previous ? "" : text;
      },
      [selector, previous] as const,
    );
  await waitForChange(await waitForChange(""));
}

for (const [cause, options] of Object.entries<PageOptions>({
  "--allowance 0": { siteFlags: ["--allowance", "0"] },
  "--require gesture": { siteFlags: ["--require", "gesture", "--mode", "adaptive"] },
  "the option require": {
    siteFlags: ["--mode", "adaptive"],
    form: '<div class="gaptcha" data-sitekey="KEY" data-require="gesture"></div>',
  },
})) {
  test(`with ${cause}, a pass code is offered in place of proof of work`, async (t) => {
    const { driver, service } = await openPage(t, options);
    await driver.openDialog();
    assert.deepEqual(await listButtons(driver), [messages.start_camera, messages.use_pass_code]);
    // This browser has no camera.
    await driver.click(messages.start_camera);
    await driver.waitForText(messages.error.missing);
    assert.deepEqual(await listButtons(driver), [messages.retry, messages.use_pass_code]);
    await driver.click(messages.use_pass_code);
    await driver.page.type(">>> #code", `${service.createPassCode()}\n`);
    const response = await service.verifyToken(await driver.waitForToken(), { require: "gesture" });
    assert.equal(response.method, "pass");
    assert.equal(driver.countRequests("v1/puzzle"), 0);
  });
}

test("with --mode work, the camera is not offered, even after an error", async (t) => {
  const { driver } = await openPage(t, { siteFlags: ["--mode", "work", "--allowance", "1"] });
  await driver.page.evaluate(() => gaptcha.execute().then(() => gaptcha.reset()));
  await driver.openDialog();
  await driver.waitForText(messages.error.allowance_empty);
  assert.deepEqual(await listButtons(driver), [messages.retry, messages.submit_code]);
});

test("an address at its limit sees that cause, a countdown and the pass code field", async (t) => {
  const { driver, service } = await openPage(t, { siteFlags: ["--ip-limit", "1"] });
  await driver.passWithoutCamera();
  // The next token is due in an hour. A clock at 200 times real speed counts down its minutes.
  await driver.page.evaluate(() => {
    gaptcha.reset();
    Date.now = () => performance.now() * 200;
  });
  await driver.openDialog();
  await driver.click(messages.skip_camera);
  await driver.waitForText(messages.error.rate_limited);
  await waitForCountdownTick(driver, "dialog [role=timer]");
  assert.deepEqual(await listButtons(driver), [messages.retry, messages.submit_code]);
  await driver.page.type(">>> #code", `${service.createPassCode()}\n`);
  assert.equal((await service.verifyToken(await driver.waitForToken())).method, "pass");
});

test("a rate-limited click shows that cause and a countdown, then the idle checkbox", async (t) => {
  const { driver } = await openPage(t);
  await driver.page.setRequestInterception(true);
  driver.page.on("request", (request) => {
    const body = JSON.stringify({ code: "rate_limited", message: "limited", retry_after: 4 });
    const headers = { "Access-Control-Allow-Origin": "*" };
    if (request.url().endsWith("v1/site")) void request.respond({ status: 429, headers, body });
    else void request.continue();
  });
  await driver.click(messages.checkbox.label);
  await driver.waitForText(messages.checkbox.rate_limited);
  await waitForCountdownTick(driver, ".box [role=timer]");
  await assertAccessible(driver, "checkbox-rate-limited");
  await driver.waitUntil(() => probe.queryAll(".box.idle").length);
  await driver.waitForCleanup();
});

test("a site that is removed while the dialog is open is reported, with no retry", async (t) => {
  const { driver, service } = await openPage(t);
  await driver.openDialog();
  service.runSiteCommand("remove");
  while ((await service.verifyToken("x"))["error-codes"][0] !== "invalid-input-secret");
  await driver.click(messages.skip_camera);
  await driver.waitForText(messages.checkbox.misconfigured);
  assert.deepEqual(await listButtons(driver), []);
});

test("a challenge in which no hand is detected reports that cause", async (t) => {
  const { driver } = await openPage(t, { beforeLoad: installFakeCamera });
  await driver.page.evaluate(() => (fakeCamera.isCovered = true));
  await driver.startCamera();
  await driver.waitUntil(() => probe.progress);
  // The server sends this message after its timeout for a first hand, which is too long to wait.
  await driver.page.evaluate(() => {
    const data = JSON.stringify({ type: "failed", retry_after: 0, steps_done: false });
    probe.sockets[0]?.dispatchEvent(new MessageEvent("message", { data }));
  });
  await driver.waitForText(messages.error.no_hand);
});

test("the test keys give a gesture token at once, and a failing widget", async (t) => {
  const { driver, service } = await openPage(t, {
    serveFlags: ["--test-keys"],
    form: `<div class="gaptcha" data-sitekey="1x00000000000000000GESTURE" data-require="gesture"></div>
      <div class="gaptcha" data-sitekey="2x00000000000000000000AB" data-error-callback="onError"></div>`,
    app: 'onError = probe.createSpy("error")',
  });
  await driver.click(messages.checkbox.label);
  const secret = "1x0000000000000000000000000000000AA";
  const response = await service.verifyToken(await driver.waitForToken(), { secret });
  assert.equal(response.method, "gesture");
  await driver.click(messages.checkbox.label, 1);
  await driver.waitForText(messages.checkbox.unavailable);
  assert.deepEqual(await driver.waitForCall("error"), ["unavailable"]);
});
