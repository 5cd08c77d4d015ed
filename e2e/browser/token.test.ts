// Token renewal and expiry, and history navigation.

import assert from "node:assert/strict";
import { test } from "node:test";
import { DEFAULT_CONTAINER } from "./harness/host-page.ts";
import { launchChromium } from "./harness/launch.ts";
import { createFixtures, messages } from "./harness/driver.ts";

const { openPage } = createFixtures(await launchChromium());

const WITH_CALLBACKS = {
  form: '<div class="gaptcha" data-sitekey="KEY" data-callback="onToken" data-expired-callback="onExpired"></div>',
  app: 'onToken = probe.createSpy("token"); onExpired = probe.createSpy("expired")',
};
const SHORT_LIVED = { ...WITH_CALLBACKS, serveFlags: ["--token-seconds", "4"] };

test("a token is renewed without a challenge, and still verifies only once", async (t) => {
  const { driver, service } = await openPage(t, SHORT_LIVED);
  await driver.passWithoutCamera();
  const [first] = await driver.waitForCall("token");
  const [third] = await driver.waitForCall("token", 2);
  assert.notEqual(third, first);
  assert.equal(driver.countRequests("v1/puzzle"), 1);
  assert.equal(
    (await service.verifyToken(first as string)).success,
    false,
    "the first token outlived its time",
  );
  assert.ok((await service.verifyToken(await driver.waitForToken())).success);

  // Once it is spent there is nothing to renew, and the checkbox says so.
  await driver.waitForCall("expired");
  await driver.waitForText(messages.checkbox.expired);
  assert.deepEqual(await driver.page.evaluate(() => [gaptcha.getResponse(), gaptcha.isExpired()]), [
    "",
    true,
  ]);
});

test("a token that expired while offline is renewed with one click", async (t) => {
  const { driver, service } = await openPage(t, SHORT_LIVED);
  await driver.passWithoutCamera();
  await driver.page.setOfflineMode(true);
  await driver.waitForCall("expired");
  await driver.page.setOfflineMode(false);
  await driver.click(messages.checkbox.label);
  assert.ok((await service.verifyToken(await driver.waitForToken())).success);
  assert.equal(driver.countRequests("v1/puzzle"), 1);
});

for (const isCached of [true, false]) {
  test(`after Back ${isCached ? "from" : "without"} the back/forward cache, the spent token is gone`, async (t) => {
    const { driver, service } = await openPage(t, {
      siteFlags: ["--mode", "work"],
      form: `${DEFAULT_CONTAINER}<button>Send</button>`,
      // An `unload` listener keeps a page out of the cache.
      app: isCached ? "" : 'addEventListener("unload", () => {})',
      headers: isCached ? {} : { "Cache-Control": "no-store" },
    });
    const { page } = driver;
    await driver.click(messages.checkbox.label);
    assert.ok((await service.verifyToken(await driver.waitForToken())).success);
    await page.evaluate(() => probe.createSpy("same document")());
    await Promise.all([page.waitForNavigation(), driver.click("Send")]);
    await page.evaluate(() => history.back());
    await driver.waitUntil(
      () => document.readyState === "complete" && probe.queryAll("[aria-checked=false]").length,
    );
    assert.deepEqual(
      await page.evaluate(() => [document.querySelector("textarea")?.value, probe.calls.length]),
      ["", isCached ? 1 : 0],
    );
    await driver.click(messages.checkbox.label);
    assert.ok((await service.verifyToken(await driver.waitForToken())).success);
  });
}
