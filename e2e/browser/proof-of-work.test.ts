// The proof-of-work fallback, on the click and ahead of it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { launchChromium } from "./harness/launch.ts";
import { type PageDriver, createFixtures, messages } from "./harness/driver.ts";

const { openPage } = createFixtures(await launchChromium());

test("on a slow phone the solver shows progress, yields, and can be cancelled", async (t) => {
  const { driver } = await openPage(t, { difficulty: 20_000_000 });
  await driver.openDialog();
  await driver.page.emulateCPUThrottling(4);
  await driver.click(messages.skip_camera);
  // The page evaluates this only because the solver yields to the event loop.
  const waitForProgress = (above: number) =>
    driver.waitUntil((above) => {
      const { value } = probe.queryAll("progress")[0] as HTMLProgressElement;
      return value > above && value < 1 && value;
    }, above);
  await waitForProgress(Number(await waitForProgress(0)));
  await driver.page.keyboard.press("Escape");
  await driver.waitForCleanup();
  assert.ok(!driver.requests.some((url) => url.endsWith("v1/redeem")));
});

test("an adaptive site gives a token with no dialog", async (t) => {
  const { driver, service } = await openPage(t, {
    siteFlags: ["--mode", "adaptive"],
    form: '<div class="gaptcha" data-sitekey="KEY" data-open-callback="onOpen"></div>',
    app: 'onOpen = probe.createSpy("open")',
  });
  await driver.click(messages.checkbox.label);
  assert.equal((await service.verifyToken(await driver.waitForToken())).method, "work");
  assert.deepEqual(await driver.page.evaluate(() => probe.calls), []);
});

test("a server without hand models starts the proof of work directly", async (t) => {
  const { driver, service } = await openPage(t, { serveFlags: ["--without-camera"] });
  await driver.click(messages.checkbox.label);
  assert.equal((await service.verifyToken(await driver.waitForToken())).method, "work");
});

const PRESOLVE_FORM =
  '<input id="name"><div class="gaptcha" data-sitekey="KEY" data-presolve></div>';

/** Waits until the puzzle has arrived and the main thread is idle, so the solver has finished. */
async function typeAndPresolve(driver: PageDriver): Promise<void> {
  await Promise.all([
    driver.page.waitForResponse((response) => response.url().endsWith("v1/puzzle")),
    driver.page.type("#name", "Ada"),
  ]);
  await driver.page.evaluate(() => new Promise((resolve) => requestIdleCallback(resolve)));
}

test("presolve: typing solves one puzzle, and only the click redeems it", async (t) => {
  const { driver, service } = await openPage(t, {
    siteFlags: ["--mode", "work"],
    form: PRESOLVE_FORM,
  });
  assert.equal(driver.countRequests("v1/site"), 0);
  await typeAndPresolve(driver);
  await driver.page.type("#name", " Lovelace");
  assert.equal(driver.countRequests("v1/redeem"), 0);
  assert.equal(await driver.page.evaluate(() => gaptcha.getResponse()), "");
  await driver.click(messages.checkbox.label);
  assert.equal((await service.verifyToken(await driver.waitForToken())).method, "work");
  assert.deepEqual([driver.countRequests("v1/puzzle"), driver.countRequests("v1/redeem")], [1, 1]);
});

test("presolve: an expired solution is replaced on input, and is not redeemed on a click", async (t) => {
  const { driver, service } = await openPage(t, { form: PRESOLVE_FORM });
  const advanceClock = () =>
    driver.page.evaluate(() => {
      const getNow = Date.now.bind(Date);
      Date.now = () => getNow() + 290_000;
    });
  await typeAndPresolve(driver);
  await advanceClock();
  await typeAndPresolve(driver);
  await advanceClock();
  await driver.passWithoutCamera();
  assert.ok((await service.verifyToken(await driver.waitForToken())).success);
  assert.deepEqual([driver.countRequests("v1/puzzle"), driver.countRequests("v1/redeem")], [3, 1]);
});

test("without presolve, typing sends no request", async (t) => {
  const { driver } = await openPage(t, { form: PRESOLVE_FORM.replace(" data-presolve", "") });
  await driver.page.type("#name", "Ada");
  await driver.openDialog();
  assert.deepEqual([driver.countRequests("v1/site"), driver.countRequests("v1/puzzle")], [1, 0]);
});
